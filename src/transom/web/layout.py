"""Renders pages from Jinja templates, with the vendor's branding and the security headers.

A page has no script, cannot be framed, and loads nothing but the vendor's icon. Its template
extends `base.html`, and is made of the parts in `static/theme.css`. The policy blocks `style=`
attributes, so any layout that only `name.html` needs goes in `name.css` beside it.
"""

import re
from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from transom.web.context import RouteContext
from transom.web.sessions import FormGuard

if TYPE_CHECKING:
    from jinja2 import Environment

# In Chromium, `no-referrer` makes a form's Origin null.
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def redirect(url: str) -> Response:
    return Response(None, 303, {"Location": url, **_HEADERS})


def moment(seconds: float) -> str:
    """A Unix time, as a page shows it."""
    time = datetime.fromtimestamp(seconds, UTC)
    return f"{time.day} {time:%B %Y, %H:%M} UTC"


class Layout:
    """Renders the templates of `package`, and those of `web`."""

    def __init__(self, context: RouteContext, package: str = "transom.web") -> None:
        self.forms = FormGuard(context)
        self._branding = context.branding
        self._host = urlsplit(context.settings.server.public_url or "").netloc
        self._package = package

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        branding = self._branding
        website = {urlsplit(url).netloc: url} if (url := branding.website_url) else {}
        style, style_hash = _style(self._package, template)
        text = (
            _environment(self._package)
            .get_template(template)
            .render(
                values,
                branding=branding,
                host=self._host,
                links=website | branding.links,
                key_help=branding.key_help and _inline_markdown(branding.key_help),
                style=style,
                logo=_static("icon.svg"),
            )
        )
        # No `form-action`: in Chromium it also blocks the redirect that answers a form.
        policy = f"default-src 'none'; style-src '{style_hash}'; base-uri 'none'; "
        if branding.icon:
            policy += f"img-src {branding.icon_source}; "
        headers = {**_HEADERS, "Content-Security-Policy": policy + "frame-ancestors 'none'"}
        return HTMLResponse(text, status, headers)

    def form_page(
        self, request: Request, template: str, status: int = 200, /, **values: object
    ) -> Response:
        """A page whose forms include `form_token.html`, and are read with `forms.read`."""
        return self.forms.protect(
            request, lambda token: self.page(template, status, form_token=token, **values)
        )


@cache
def _environment(package: str) -> "Environment":
    import jinja2  # A server that only answers calls and health checks never loads it.

    loaders = [jinja2.PackageLoader(name) for name in (package, "transom.web")]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


@cache
def _static(name: str) -> str:
    return files("transom.web").joinpath(f"static/{name}").read_text("utf-8")


@cache
def _style(package: str, template: str) -> tuple[str, str]:
    """A page's CSS, and the hash by which the Content-Security-Policy allows it."""
    style = _static("theme.css")
    own = files(package).joinpath(f"templates/{template.removesuffix('.html')}.css")
    if own.is_file():
        style += own.read_text("utf-8")
    # Every page carries its CSS, so the comments, which are for developers, stay behind.
    style = re.sub(r"(?s)/\*.*?\*/\s*", "", style)
    return style, f"sha256-{b64encode(sha256(style.encode()).digest()).decode()}"


@cache
def _inline_markdown(text: str) -> str:
    """Renders Markdown without HTML or images. Links open in a new tab, to keep a form's input."""
    from markdown_it import MarkdownIt

    markup: str = MarkdownIt("commonmark", {"html": False}).disable("image").renderInline(text)
    return markup.replace("<a href=", '<a target="_blank" href=')
