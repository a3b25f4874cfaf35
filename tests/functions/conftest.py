from support.library import server, start  # noqa: F401
