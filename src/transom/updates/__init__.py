"""A PUT keeps what it does not mention, and no write overwrites what the agent could not see."""
