from support.usage import report  # noqa: F401
