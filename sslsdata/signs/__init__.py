"""Sign tokens: dividing each pair into signs, and averaging its features over each."""
