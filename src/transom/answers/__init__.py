"""Turns the answer of an API or a function into what the caller reads.

`outcomes` decides what an answer means. After that, `redaction` removes fields, `fields` selects,
`budget` cuts what is too long, and `envelope` gives the rest its shape.
"""
