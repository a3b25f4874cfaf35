"""Real services on loopback."""
