"""Every number that ranking depends on."""

FIELDS = {
    "name": 0.7,
    "title": 0.6,
    "path": 0.5,
    "group": 0.3,
    "description": 0.45,
    "inputs": 0.45,
    "choices": 0.3,
    "notes": 0.25,
    "answer": 0.2,
}
SENSES = {"family": 0.7, "part": 0.6, "typo": 0.7, "name": 0.5, "verb": 0.4, "thesaurus": 1.0, "context": 0.75, "rarity": 0.7}
SIGNALS = {
    "words": 1.0,
    "name": 0.2,
    "title": 0.15,
    "resource": 0.15,
    "intent": 0.3,
    "number": 0.05,
    "pairs": 0.05,
    "inputs": 0.03,
    "depth": -0.01,
    "deprecated": -0.1,
    "length": -0.01,
    "all": 0.0,
}
