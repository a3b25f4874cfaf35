"""`serverInfo`, with what each revision allows of the vendor's branding."""

from transom.config import ServerSettings
from transom.model import Branding, JsonObject
from transom.protocol.revisions import Revision


class ServerIdentity:
    """Gives the `serverInfo` to send for each method and revision."""

    def __init__(self, settings: ServerSettings, name: str, branding: Branding) -> None:
        self._basic: JsonObject = {"name": settings.name or name, "version": branding.version}
        if branding.title != settings.name:
            self._basic["title"] = branding.title
        website = {"websiteUrl": branding.website_url} if branding.website_url else {}
        icons = {"icons": [{"src": branding.icon}]} if branding.icon else {}
        self._whole = self._basic | website | icons
        # An icon that is embedded would add its whole size to every answer.
        is_embedded = (branding.icon or "").startswith("data:")
        self._repeated = self._basic | website if is_embedded else self._whole

    def for_method(self, method: str, revision: Revision) -> JsonObject:
        if not revision.icons:
            return self._basic
        return self._whole if method in ("initialize", "server/discover") else self._repeated
