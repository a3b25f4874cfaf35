"""Work that an API goes on with after it has answered: where to ask about it, and waiting."""
