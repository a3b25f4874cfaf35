"""Makes a PUT keep the fields that it omits, and stops writes erasing what the agent cannot see."""
