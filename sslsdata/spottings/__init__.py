"""Word spottings: signs or mouthings that a spotter has recognised, each with its time."""
