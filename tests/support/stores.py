"""Both stores, for tests that run on each."""
