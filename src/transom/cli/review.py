"""What a vendor should know of their tools before customers connect."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from transom import Server
from transom.model import JsonObject
from transom.naming import printable, word_set, words
from transom.openapi import Api
from transom.openapi.document import as_object, as_text
from transom.openapi.secrets import secrets_in_answer
from transom.server.notices import internal_names

_MOST_NAMED = 12
_WIDTH = 100
_WHO_AM_I = word_set("me user whoami self myself current profile account userinfo")


def review_lines(server: Server) -> Iterator[str]:
    """Yields the summary that ends `transom init`.

    It names the tools that are internal, delete or return secrets, and how customers can sign in.
    """
    definitions, tools = server.definitions, list(server.catalog.operations.values())
    # Deletes that do not use the DELETE method come first, as a vendor may not expect them.
    by_surprise = sorted(tools, key=lambda tool: tool.http.method == "DELETE")
    deleting = [tool.name for tool in by_surprise if tool.effect == "delete"]
    by_argument = [
        f"{tool.name} (with {pointer} = {' or '.join(values)})"
        for tool in tools
        for pointer, values in list(tool.deleting_values.items())[:1]
    ]
    by_secret = defaultdict(list)
    for tool in tools:
        for field in secrets_in_answer(tool):
            by_secret[field].append(tool.name)
    secrets = [f"{field} (of {_some(names, 3)})" for field, names in by_secret.items()]
    sections = {
        "Internal, as the document marks them": internal_names(definitions.made_internal, "marked"),
        "Delete, so a person should confirm each call": _some(deleting),
        "Delete with some arguments": _some(by_argument),
        "Return secrets, which are hidden unless an override has reveal": _some(secrets),
        "Make credentials, so they are internal unless an override has internal = false": (
            internal_names(definitions.made_internal, "credential")
        ),
    }
    for heading, names in sections.items():
        yield from _wrapped(f"{heading}: {names or 'none'}.")
    yield from _wrapped(f"Sign-in for customers: {_sign_in(server.apis[0])}")


def _some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        _WIDTH,
        initial_indent="- ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _sign_in(api: Api) -> str:
    """Describes the ways for customers to sign in that fit the document's security schemes."""
    schemes = list(api.security_schemes.values())
    ways = []
    if any(map(_takes_key_in_header, schemes)):
        verify = next((each.route for each in api.operations if _says_who_calls(each.route)), "")
        example = f', with verify = "{verify}"' if verify else ""
        ways.append(
            f"each can bring their own key to the API: [auth.passthrough]{example}. "
            "Add [auth.oauth] for clients that only speak OAuth."
        )
    if any(each.get("type") == "openIdConnect" for each in schemes):
        ways.append("they can log in at the API's OpenID provider: [auth.oauth.oidc].")
    elif any("authorizationCode" in as_object(each.get("flows")) for each in schemes):
        ways.append("if the API's OAuth server speaks OpenID, they can log in: [auth.oauth.oidc].")
    ways.append(
        "give each a key with keys = true under [auth]. They then share the service credential, "
        "so put {caller.account} in a header under [upstream], or set shared = true there."
    )
    return ("" if schemes else "the document declares no way, so ") + " Or ".join(ways)


def _takes_key_in_header(scheme: JsonObject) -> bool:
    kind = scheme.get("type")
    return kind == "http" or (kind == "apiKey" and as_text(scheme.get("in")).lower() == "header")


def _says_who_calls(route: str) -> bool:
    method, _, path = route.partition(" ")
    said = [word for word in words(path) if word not in ("api", "v", "rest", "auth", "users")]
    return method == "GET" and "{" not in path and bool(said) and _WHO_AM_I.issuperset(said)
