"""Background work that an API continues after it has answered: finding its status, and waiting."""
