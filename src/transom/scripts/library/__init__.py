"""Parts of Python's standard library that Monty lacks, or runs differently.

This code runs only in the sandbox, where the package is named `library`. It is written in the
subset that Monty runs, and a script loads only the modules that it uses.
"""
