"""Parses YAML as leniently as the common parsers do, beyond what its specification allows.

This file is also run as a script, so it imports nothing of transom.
"""

import os
import re
import subprocess
import sys
import threading
from functools import cache

PLACE = re.compile(r"line (\d+), column (\d+)")

# libyaml and SnakeYAML let these errors pass, so published documents have them. Inserting spaces
# repairs each.
_LACKS_SPACE = ("invalid indentation", "comments must be separated", "':' must be followed by")
_SPACES = " " * 64
_MAX_REPAIRS = 500
_MAX_REREAD = 40_000_000
"""The most characters to parse over all repairs, each of which starts again: a few seconds."""


def load_yaml(text: str) -> object:
    """Parses YAML, and repairs missing spaces.

    Raises `ValueError` with the first error, since a later one may be caused by a repair.
    """
    if threading.current_thread() is not threading.main_thread():
        _import_on_a_permanent_thread()
    import yaml_rs

    policy = yaml_rs.DuplicateKeyPolicy.LastWins
    first_error = None
    for _ in range(1 + min(_MAX_REPAIRS, _MAX_REREAD // (len(text) + 1))):
        try:
            return yaml_rs.loads(text, parse_datetime=False, duplicate_key_policy=policy)
        except ValueError as error:
            first_error = first_error or error
            place = PLACE.search(str(error))
            if not (place and str(error).rpartition("\n")[2].startswith(_LACKS_SPACE)):
                break
            at = len(text) - len(text.split("\n", int(place[1]) - 1)[-1]) + int(place[2]) - 1
            text = text[:at] + _SPACES + text[at:]
    raise ValueError(str(first_error))


@cache
def _import_on_a_permanent_thread() -> None:
    """Imports the parser on a thread that never ends.

    If the thread that imported it ends, its allocator crashes the process later.
    """
    tried = threading.Event()

    def stay() -> None:
        try:
            import yaml_rs  # noqa: F401
        finally:
            tried.set()
        threading.Event().wait()

    threading.Thread(target=stay, name="transom-yaml", daemon=True).start()
    tried.wait()


def fits_in_memory(text: str) -> bool:
    """Returns True if a subprocess can parse `text` without crashing.

    The parser bounds how many values aliases repeat, but neither their bytes nor their depth.
    Those, or millions of values, can end the process.
    """
    command = [sys.executable, "-P", __file__]
    return subprocess.run(command, input=text.encode(), capture_output=True).returncode >= 0


def _try_under_a_cap(text: str) -> None:
    """Parses `text` under a memory limit, and aborts the process if the parser cannot cope."""
    # The limit comes before the parser's import, whose allocator reserves a gigabyte if it may.
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        most, hard = (400 << 20) + 16 * len(text), resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (min(most, hard) if hard > 0 else most, hard))
    try:
        load_yaml(text)
    except ValueError:
        pass
    except BaseException:  # A panic in the parser is no Exception.
        os.abort()


if __name__ == "__main__":
    _try_under_a_cap(sys.stdin.buffer.read().decode())
