"""Python's answers, where Monty has another or none. This code runs in the sandbox alone.

It is written in the subset that Monty runs, and a script loads only the modules that it uses.
There the package is named `library`.
"""
