"""The pairs in the formats that other tools read. Each format is a module with a function `write(contents)`."""
