"""Refuses settings in which `{caller.NAME}` could not be filled, or could misdirect a secret."""

from collections.abc import Iterator
from typing import NamedTuple

from transom.auth.vendor import VendorApi
from transom.config import AuthSettings
from transom.config.placeholders import IDENTITY, WORKSPACE, example_values, filled, placeholders_in
from transom.problems import SetupError
from transom.server.assembly import Assembly
from transom.urls import origin_or_none


class _SignInRequest(NamedTuple):
    setting: str
    route: str
    sent: object
    """Its body and headers."""
    unknown: frozenset[str]
    """Each `{caller.NAME}` that has no value yet when it is sent."""


def check_attributes(assembly: Assembly, has_authenticator: bool) -> None:
    """Raises `SetupError` for the first such setting."""
    known = assembly.settings.auth.placeholders
    for tool in assembly.served_tools:
        if unknown := tool.guards.placeholders.difference(known):
            name = min(unknown)
            raise SetupError(
                f"{tool.name} has {{caller.{name}}} in a fixed argument, which is never filled "
                f"in. Correct it, or add [auth.attributes.{name}]."
            )
    if (api := assembly.vendor_api) and api.url:
        for request in _sign_in_requests(assembly.settings.auth):
            _check_request(request, api, assembly.settings.auth)
    _check_chosen_beside_service_credential(assembly, has_authenticator)


def _sign_in_requests(auth: AuthSettings) -> Iterator[_SignInRequest]:
    in_list = frozenset([WORKSPACE] if auth.workspaces else [])
    after_token = in_list.union(IDENTITY)
    unread = (name for name, each in auth.attributes.items() if each.pointer and not each.default)
    at_first = after_token.union(unread)
    if keys := auth.passthrough:
        unknown = after_token if keys.exchange else at_first
        yield _SignInRequest("[auth.passthrough] verify", keys.verify, None, unknown)
        for each in filter(None, (keys.exchange, keys.exchange and keys.exchange.refresh)):
            sent = [each.body, each.headers]
            yield _SignInRequest(
                "[auth.passthrough.exchange] request", each.request, sent, at_first
            )
    if oauth2 := auth.oauth and auth.oauth.oauth2:
        yield _SignInRequest("[auth.oauth.oauth2] verify", oauth2.verify, None, after_token)
    if auth.workspaces:
        yield _SignInRequest("[auth.workspaces] list", auth.workspaces.list, None, in_list)


def _check_request(request: _SignInRequest, api: VendorApi, auth: AuthSettings) -> None:
    url = api.template_of(request.route)
    if needed := placeholders_in([url, request.sent]) & request.unknown:
        raise SetupError(
            f"{request.setting} is sent before {{caller.{min(needed)}}} is known. Leave that out, "
            "with a whole URL in place of a path if need be, or give the attribute a default."
        )
    for values in example_values(placeholders_in([api.url, url]), auth.choices):
        base, own = (origin_or_none(filled(each, values)) for each in (api.url, url))
        if base != own:
            raise SetupError(
                f"{request.setting} would send a customer's credential to another origin than "
                "their API's. Give a path, or a URL that begins as the upstream's does."
            )


def _check_chosen_beside_service_credential(assembly: Assembly, has_authenticator: bool) -> None:
    """An API that takes no caller's credential must get no attribute that a caller made up.

    One in the URL of `verify` is not made up, since the caller has proved an account there.
    """
    auth, api = assembly.settings.auth, assembly.vendor_api
    oidc = auth.oauth and auth.oauth.oidc
    on_page = auth.oauth and (oidc.upstream == "user" if oidc else has_authenticator)
    chosen = {
        name
        for name, each in auth.attributes.items()
        if not each.pointer and (auth.api_login or on_page or (has_authenticator and each.header))
    }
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
