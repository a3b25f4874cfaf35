from support.chromium import browser  # noqa: F401
from support.usage import report  # noqa: F401
