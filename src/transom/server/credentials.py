"""Refuses a server that would expose a credential, or drop a setting beside a caller's own."""

from transom.openapi.loader import display_name
from transom.problems import SetupError
from transom.server.assembly import Assembly
from transom.upstream.credentials import in_doubt_advice


def check_kept_values(assembly: Assembly) -> None:
    """Raises `SetupError` if it is unclear whether to send a value with a caller's credential.

    Such a header or query value may be a service credential or a filter.
    """
    definitions = [each.definition for each in assembly.sources]
    tables = [(each.table, each.upstream) for each in definitions if each.caller_credential]
    for own in assembly.settings.auth.own_credentials:
        # With no such API, `[auth.passthrough]` checks keys at `[upstream] url`.
        for table, upstream in tables or [("[upstream]", assembly.settings.upstream)]:
            _, in_doubt = upstream.beside_own(own.keep_headers, [own.header])
            if in_doubt:
                raise SetupError(in_doubt_advice(in_doubt, own.table, table))


def check_https(assembly: Assembly, has_authenticator: bool) -> None:
    """Raises `SetupError` if a credential would go over plain HTTP because a document says so."""
    auth = assembly.settings.auth
    callers_bring_one = has_authenticator or bool(auth.own_credentials)
    for source in assembly.sources:
        definition, api = source.definition, source.api
        takes_callers = callers_bring_one and definition.caller_credential
        if not (api.unconfirmed_http and (takes_callers or definition.upstream.has_credential)):
            continue
        tools = assembly.served_tools
        used = {tool.http.base_url for tool in tools if tool.http.provenance == source.provenance}
        if auth.api_login and (asked := assembly.vendor_api) and source.upstream is asked.upstream:
            used.add(api.base_url)
        if exposed := used & api.unconfirmed_http:
            url = display_name(min(exposed))
            advice = (
                f"Give https{url[4:]} as {definition.url_setting}. If the network is private and "
                "the API has no https, give the http address there."
                if exposed == {api.base_url}
                else "Correct those operations' servers with an overlay, or exclude them."
            )
            raise SetupError(
                f"{api.source} gives {url} as an address of its API, so a credential would cross "
                f"the network unencrypted. {advice}"
            )
