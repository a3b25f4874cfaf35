"""What both searches know of words: stems, fillers and synonyms."""
