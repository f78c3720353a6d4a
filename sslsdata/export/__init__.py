"""The pairs for other tools: which are wanted, their media and arrays, the folder and its data card."""
