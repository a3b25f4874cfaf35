"""Handles the file links in a recorded answer, which is kept for far longer than they work."""

from contextlib import suppress

from msgspec import Raw
from msgspec.structs import replace

from transom.files.storage import FileStore, FileUrl, urls_in
from transom.model import Block, Link, Result
from transom.model.files import FetchAgain
from transom.model.raw_json import NULL, members_of
from transom.problems import Problem

_LINK_FIELDS = {"url", "expires", "mediaType", "bytes"}
_LEFT_OUT = "The write succeeded earlier, but the link to its answer has expired."
_EXPIRED = "A download link or an upload's URL in this recorded answer has expired. Get a new one."
_RENEWED = "The links that the job got before its pause were renewed, and work past `expires`."
_FETCHED_AGAIN = (
    "A link expired while the job was paused, so its file was fetched again. "
    "It works at the same url, past `expires`."
)
_LOST = (
    "A download link or an upload's URL that the job got before its pause has expired, and does "
    "not work. Get a new one, also for any write that was given it."
)


async def without_dead_links(store: FileStore, result: Result) -> Result:
    """Removes expired links from a replayed write's result where it can, and adds a note.

    The write cannot be sent again to get a new link.
    """
    urls = urls_in(result.data).union(*map(_urls_of, result.blocks))
    if not (dead := {url for url in urls if not await store.works(url)}):
        return result
    blocks = tuple(block for block in result.blocks if not dead & _urls_of(block))
    if result.is_link and dead & urls_in(result.data):
        return replace(result, data=NULL, blocks=blocks).with_note(_LEFT_OUT)
    return replace(result, blocks=blocks).with_note(_EXPIRED)


async def renew_links(
    store: FileStore, owner: str, data: Raw, fetch_again: FetchAgain | None
) -> str | None:
    """Renews the links in a job's recorded answer, and returns a note on how that went, if any.

    `data` must stay as it is, since later steps are matched by arguments that the job built from
    it.
    """
    if not (urls := urls_in(data)):
        return None
    if not (dead := [url for url in urls if not await store.renew(url, owner)]):
        return _RENEWED
    if fetch_again and _link_in(data):
        with suppress(Problem):
            if await store.renew(dead[0], owner, like=_link_in(await fetch_again())):
                return _FETCHED_AGAIN
    return _LOST


def _link_in(data: Raw) -> FileUrl | None:
    """Returns the URL in `data`, if `data` describes a download link and nothing else."""
    members = members_of(data)
    return next(iter(urls_in(members["url"])), None) if members.keys() == _LINK_FIELDS else None


def _urls_of(block: Block) -> set[FileUrl]:
    return urls_in(block.uri.encode()) if isinstance(block, Link) else set()
