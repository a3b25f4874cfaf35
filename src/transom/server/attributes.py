"""Refuses settings in which `{caller.NAME}` could not be filled, or could misdirect a secret."""

from collections.abc import Iterator

from transom.config import AuthSettings
from transom.config.placeholders import IDENTITY, WORKSPACE, example_urls, placeholders_in
from transom.problems import SetupError
from transom.server.assembly import Assembly
from transom.urls import origin_or_none


def check_attributes(assembly: Assembly) -> None:
    """Raises `SetupError` for the first such setting."""
    known = assembly.settings.auth.placeholders
    for tool in assembly.served_tools:
        if unknown := tool.guards.placeholders.difference(known):
            name = min(unknown)
            raise SetupError(
                f"{tool.name} has {{caller.{name}}} in a fixed argument, which is never filled "
                f"in. Correct it, or add [auth.attributes.{name}]."
            )
    _check_sign_in_requests(assembly)
    _check_chosen_beside_service_credential(assembly)


def _check_sign_in_requests(assembly: Assembly) -> None:
    auth, api = assembly.settings.auth, assembly.vendor_api
    if api is None or not api.url:
        return
    read_later = {
        name for name, each in auth.attributes.items() if each.pointer and not each.default
    }
    for where, route, is_before_login in _routes(auth):
        url = api.template_of(route)
        # A token's answer comes before `verify`, and may give the attribute.
        may_be_read = where.endswith("verify") and _has_token_answer(auth, where)
        unknown = {*IDENTITY, *(() if may_be_read else read_later)} if is_before_login else set()
        unknown |= {WORKSPACE} if auth.workspaces else set()
        if needed := placeholders_in(url) & unknown:
            raise SetupError(
                f"{where} is sent before {{caller.{min(needed)}}} is known. Give it a whole URL "
                "without that, or give the attribute a default."
            )
        # They are filled together, so that both have the same choices. A route has no line break.
        pairs = (each.rsplit("\n", 1) for each in example_urls(f"{api.url}\n{url}", auth.choices))
        if any(origin_or_none(base) != origin_or_none(own) for base, own in pairs):
            raise SetupError(
                f"{where} would send a customer's credential to another origin than their API's. "
                "Give a path, or a URL that begins as the upstream's does."
            )


def _routes(auth: AuthSettings) -> Iterator[tuple[str, str, bool]]:
    """Each request of sign-in: its setting, its route, and whether its caller is not yet known."""
    if passthrough := auth.passthrough:
        yield "[auth.passthrough] verify", passthrough.verify, True
        if exchange := passthrough.exchange:
            for each in filter(None, (exchange, exchange.refresh)):
                yield "[auth.passthrough.exchange] request", each.request, True
    if oauth2 := auth.oauth and auth.oauth.oauth2:
        yield "[auth.oauth.oauth2] verify", oauth2.verify, True
    if auth.workspaces:
        yield "[auth.workspaces] list", auth.workspaces.list, False


def _has_token_answer(auth: AuthSettings, where: str) -> bool:
    return "oauth2" in where or bool(auth.passthrough and auth.passthrough.exchange)


def _check_chosen_beside_service_credential(assembly: Assembly) -> None:
    """An API that takes no caller's credential must get no attribute that a caller made up.

    One in the URL of `verify` is not made up, since the caller has proved an account there.
    """
    auth, api = assembly.settings.auth, assembly.vendor_api
    oidc = auth.oauth and auth.oauth.oidc
    if not (auth.api_login or (oidc and oidc.upstream == "user")):
        return
    chosen = {name for name, each in auth.attributes.items() if not each.pointer}
    chosen -= placeholders_in(api.url) if api and auth.api_login else set()
    for source in assembly.sources:
        upstream, table = source.definition.upstream, source.definition.table
        if source.definition.caller_credential or not upstream.has_credential:
            continue
        tools = (
            tool for tool in assembly.served_tools if tool.http.provenance == source.provenance
        )
        used = upstream.placeholders.union(*(tool.guards.placeholders for tool in tools))
        if risky := used & chosen:
            raise SetupError(
                f"Callers choose their own {min(risky)}, and it would be sent with the service "
                f"credential of {table}. Read it with from under [auth.attributes.{min(risky)}], "
                "or set caller_credential = true for that API."
            )
