"""People's decisions about pairs: reading them, keeping them, and finding their sentences again."""
