"""The consent page and the error page. They have no script, and load nothing."""

from base64 import b64encode
from collections.abc import Collection
from hashlib import sha256
from html import escape
from importlib.resources import files
from urllib.parse import urlsplit

from starlette.responses import HTMLResponse, Response

from transom.auth.issuer import redirects
from transom.auth.issuer.client import Client
from transom.auth.issuer.consents import Consent
from transom.auth.issuer.forms import OAuthError
from transom.auth.resource import ProtectedResource

_STYLE = files(__package__).joinpath("style.css").read_text("utf-8")
_STYLE_HASH = b64encode(sha256(_STYLE.encode()).digest()).decode()
# In Chromium, `form-action 'self'` blocks the redirect to the client, and `no-referrer` makes the
# form's Origin null.
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<main>
<header><strong>{server}</strong> <span>{host}</span></header>
{content}
</main>
</html>
"""
_CONSENT = """\
<h1>Allow <bdi>{client}</bdi> to use your {server} account?</h1>
<p class="quiet">{identity}</p>
<section class="destination">
<h2>Access goes to</h2>
<p class="host">{destination}</p>
<p class="uri">{uri}</p>
{warning}
</section>
<form method="post" action="consent">
<input type="hidden" name="request" value="{token}">
<fieldset><legend>It will be able to</legend>
{scopes}
</fieldset>
{login}
{fault}
<div class="buttons">
<button name="decision" value="allow" class="primary">Allow</button>
<button name="decision" value="deny" formnovalidate>Deny</button>
</div>
</form>"""
_SCOPE = """\
<label class="scope"><input type="checkbox" name="scope" value="{scope}"{checked}>
<span>{meaning}</span> <code>{scope}</code></label>"""
_KEY_FIELD = """\
<label for="key">Your {server} API key</label>
<input id="key" name="key" type="password" required autocomplete="off" autocapitalize="none"
 spellcheck="false" aria-describedby="hint"{focus}>
<p id="hint" class="quiet">The app never sees your key. Revoking the key ends its access.</p>"""
_MEANINGS = {"read": "Read {}", "write": "Read, create, change and delete {}"}


class Views:
    def __init__(self, resource: ProtectedResource, provider_url: str | None) -> None:
        self._server = escape(resource.name)
        self._host = escape(urlsplit(resource.origin).netloc)
        self._provider = escape(urlsplit(provider_url).netloc) if provider_url else None

    def consent(
        self, token: str, consent: Consent, ticked: Collection[str], fault: str = ""
    ) -> Response:
        destination, warning = _destination(consent.redirect_uri)
        content = _CONSENT.format(
            client=escape(consent.client.name or "an unnamed app"),
            server=self._server,
            identity=_identity(consent.client),
            destination=escape(destination),
            uri=escape(consent.redirect_uri),
            warning=warning and f'<p class="warning">{warning}</p>',
            token=escape(token),
            scopes="\n".join(_scope(scope, scope in ticked) for scope in consent.scopes),
            login=self._login(focus=bool(fault)),
            fault=fault and f'<p class="fault" role="alert">{escape(fault)}</p>',
        )
        return self._page(f"Allow access to {self._server}", content, 400 if fault else 200)

    def error(self, error: OAuthError) -> Response:
        content = f"<h1>Sign-in did not finish</h1>\n<p>{escape(error.description)}</p>\n"
        if error.status not in (429, 503):
            content += '<p class="quiet">To try again, start from the app.</p>\n'
        if error.way_back:
            where = escape(_destination(error.way_back.partition("?")[0])[0])
            content += f'<a class="button" href="{escape(error.way_back)}">Back to {where}</a>'
        return self._page("Sign-in did not finish", content, error.status)

    def _login(self, *, focus: bool) -> str:
        if self._provider:
            return f'<p class="quiet">Next, you sign in at <strong>{self._provider}</strong>.</p>'
        return _KEY_FIELD.format(server=self._server, focus=" autofocus" * focus)

    def _page(self, title: str, content: str, status: int) -> Response:
        page = _PAGE.format(
            title=title, style=_STYLE, server=self._server, host=self._host, content=content
        )
        return HTMLResponse(page, status, _HEADERS)


def _identity(client: Client) -> str:
    if client.host:
        return f"The app's name is published by <strong>{escape(client.host)}</strong>."
    return (
        "This app is <strong>unverified</strong>: it chose its own name. Check the address below."
    )


def _destination(uri: str) -> tuple[str, str]:
    """Who gets the code, and a warning where the address cannot vouch for them."""
    redirect = redirects.parse(uri)
    assert redirect is not None
    caution = "Allow it only if you have just started this sign-in yourself."
    if not redirect.is_web:
        cause = "Any app on this device can claim such links."
        return f"the app that opens {redirect.scheme}: links", f"{cause} {caution}"
    host = f"{redirect.host}:{redirect.port}".rstrip(":")
    return host, f"This is a program on your own device. {caution}" if redirect.is_loopback else ""


def _scope(scope: str, ticked: bool) -> str:
    group, _, level = scope.rpartition(":")
    meaning = _MEANINGS.get(level, "Use the tools that need this permission")
    return _SCOPE.format(
        scope=escape(scope),
        checked=" checked" * ticked,
        meaning=escape(meaning.format(f"your {group} data" if group else "your data")),
    )
