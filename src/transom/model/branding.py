"""How the vendor presents the server: to clients, and on every page."""

from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True)
class Branding:
    """The title, version, icon and links that clients and the server's pages show."""

    title: str
    version: str
    icon: str | None = None
    """The icon's URL, which is a `data:` URL if the setting named a file."""
    website_url: str | None = None
    key_help: str | None = None
    """A sentence of Markdown that tells people where to get a key."""
    privacy_url: str | None = None
    terms_url: str | None = None
    support_url: str | None = None

    @property
    def links(self) -> dict[str, str]:
        """The links to privacy, terms and support that are set, by their labels on a page."""
        links = {"Privacy": self.privacy_url, "Terms": self.terms_url, "Support": self.support_url}
        return {label: url for label, url in links.items() if url}

    @property
    def icon_source(self) -> str:
        """What a page's Content-Security-Policy must allow under `img-src` to show the icon."""
        parts = urlsplit(self.icon or "data:")
        return f"{parts.scheme}://{parts.netloc}" if parts.netloc else "data:"
