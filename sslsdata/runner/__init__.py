"""Run one worker body inline, in processes, on GPUs or on Ray."""
