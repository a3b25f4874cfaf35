"""Where a store lives."""

import hashlib
import os
import re
import sys
from pathlib import Path

from transom.problems import SetupError

IN_MEMORY = ":memory:"


def is_postgres(location: str) -> bool:
    scheme, is_url, _ = location.partition("://")
    if is_url and scheme not in ("postgresql", "postgres"):
        raise SetupError(
            f"[server] store: transom has no {scheme}:// store. "
            "Give the path of an SQLite file, or a postgresql:// URL."
        )
    return bool(is_url)


def default_location(identity: str) -> str:
    """Returns the path of an SQLite file in the user's data folder, one for each `identity`.

    `identity` is the URLs of the server's APIs or, with none, the server's name.
    """
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]
    return str(_data_folder() / "transom" / f"{digest}.db")


def _data_folder() -> Path:
    if chosen := os.environ.get("XDG_DATA_HOME"):
        return Path(chosen)
    usual = {"darwin": "Library/Application Support", "win32": "AppData/Local"}
    return Path.home() / usual.get(sys.platform, ".local/share")


def describe_location(location: str) -> str:
    """`location` as it may be shown. A URL can hold a password before the host or in its query."""
    if "://" not in location:
        return location
    location = re.sub(r"password=[^&]*", "", location)
    return re.sub(r"(://[^:/@]*):.*@", r"\1@", location).partition("?")[0]


def make_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if folder.name == ".transom" and not ignore.exists():
        ignore.write_text("*\n")
