"""What the sound track says, and when: Whisper's transcript, matched to the captions."""
