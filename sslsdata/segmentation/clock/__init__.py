"""The cue clock: how a video's caption times relate to the times of its signing."""
