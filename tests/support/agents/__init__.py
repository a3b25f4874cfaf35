"""Real agent programs, such as Claude Code, driven by a scripted model on loopback."""
