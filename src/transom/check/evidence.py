"""What a directory's rules are applied to, and the public documents that are fetched for it."""

from dataclasses import dataclass, field
from urllib.parse import urljoin, urlsplit

from transom.check.client import CheckClient, CheckResponse, fetch
from transom.check.findings import StageError
from transom.check.results import ToolEntry
from transom.model import Json, JsonObject
from transom.openapi.document import as_object

TOKEN_PATH = "/.well-known/openai-apps-challenge"
_MAX_PARENTS = 6


@dataclass(slots=True)
class Evidence:
    """What the stages of a check saw. A field stays `None` if it could not be read."""

    tools: dict[str, ToolEntry] | None = None
    links: dict[str, str] = field(default_factory=dict)
    """The links to `privacy`, `terms` and `support` that the server publishes."""
    shows_links: bool = False
    """True for a transom server, which publishes every link that is set. Another need not."""
    token: CheckResponse | None = None
    """The answer at `TOKEN_PATH`."""

    def add_links(self, **links: Json) -> None:
        for name, url in links.items():
            if isinstance(url, str) and url.startswith(("https://", "http://")):
                self.links.setdefault(name, url)


async def read_links(client: CheckClient, evidence: Evidence) -> None:
    """Reads the links from the `openapi.json` that describes the endpoint, in any parent folder."""
    path = urlsplit(client.url).path.rstrip("/") + "/"
    folders = [path[: at + 1] for at, char in enumerate(path) if char == "/"]
    for folder in folders[:_MAX_PARENTS]:
        reply = await _public(client, f"{folder}openapi.json")
        if reply and reply.status == 200 and _describes(reply.message, path[len(folder) - 1 :]):
            info = as_object(reply.message.get("info"))
            evidence.shows_links = True
            evidence.add_links(
                privacy=info.get("x-privacy-policy"),
                terms=info.get("termsOfService"),
                support=as_object(info.get("contact")).get("url"),
            )
            return


async def read_token(client: CheckClient, evidence: Evidence) -> None:
    evidence.token = await _public(client, TOKEN_PATH)


def _describes(document: JsonObject, path: str) -> bool:
    """Whether `document` is transom's description of the endpoint at `path`, or of its parent."""
    return any(
        as_object(as_object(item).get("post")).get("operationId") == "sendMessage"
        and path.startswith(f"{endpoint.rstrip('/')}/")
        for endpoint, item in as_object(document.get("paths")).items()
    )


async def _public(client: CheckClient, path: str) -> CheckResponse | None:
    """Fetches a path of the endpoint's own host, with no credential."""
    origin = urljoin(client.url, "/").rstrip("/")
    try:
        return await fetch(client.http, "GET", origin + path, {})
    except StageError:
        return None
