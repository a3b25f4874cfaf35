from support.library import examples, server, start  # noqa: F401
