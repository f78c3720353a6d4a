"""Read caption files, repair them and regroup their cues into sentences."""
