"""Refuses a server whose signed-in callers could each reach what the others can."""

from transom.config import AuthSettings
from transom.config.placeholders import WORKSPACE, placeholders_in
from transom.problems import SetupError
from transom.server.assembly import Assembly

_MOST_NAMED = 5


def check_sharing(assembly: Assembly, has_authenticator: bool) -> None:
    """Raises `SetupError` if callers share a service credential, and its API cannot tell who calls.

    A header or query parameter identifies the caller for every tool, a fixed argument for one tool.
    """
    auth, definitions = assembly.settings.auth, assembly.definitions
    if not (auth.signs_in or has_authenticator) or not assembly.served_tools:
        return
    # What an authenticator will return is not known yet.
    all_bring_their_own = not (has_authenticator or _admits_without_credential(auth))
    naming = _naming_placeholders(assembly)
    for source in assembly.sources:
        upstream, table = source.definition.upstream, source.definition.table
        if (
            upstream.shared
            or not upstream.has_credential
            or (all_bring_their_own and source.definition.caller_credential)
            or upstream.placeholders & naming
        ):
            continue
        public, internal = (
            [tool for tool in tools if tool.http.provenance == source.provenance]
            for tools in (definitions.tools, definitions.internal)
        )
        # With no public operation, callers reach the API through Python tools alone.
        reached = public or internal
        if not (
            unnamed := [tool.name for tool in reached if not tool.guards.placeholders & naming]
        ):
            continue
        which = ""
        if len(unnamed) < len(reached):
            which = f" {', '.join(unnamed[:_MOST_NAMED])}{', …' * (len(unnamed) > _MOST_NAMED)}"
        raise SetupError(
            f"Signed-in callers would share one credential to {source.api.title or 'the API'}, "
            f"and nothing tells it who calls{which}. Each could reach what the others can. Put "
            f"{{caller.account}} in a header under {table}, or in a fixed argument of every tool. "
            f"If they are meant to share it, set shared = true under {table}."
        )


def _naming_placeholders(assembly: Assembly) -> set[str]:
    """Each `{caller.NAME}` that keeps callers apart at the API."""
    auth, api = assembly.settings.auth, assembly.vendor_api
    # Many customers have the same choice or default, so that names none of them.
    common = {name for name, each in auth.attributes.items() if each.choices or each.default}
    naming = set(auth.placeholders) - common
    if auth.workspaces and api:
        # If the list is not told who asks, every caller gets all of the service's workspaces.
        told = api.upstream.settings.placeholders | placeholders_in(auth.workspaces.list)
        if not told & (naming - {WORKSPACE}):
            naming.remove(WORKSPACE)
    return naming


def _admits_without_credential(auth: AuthSettings) -> bool:
    """Whether a caller can sign in and have no credential of their own for the API."""
    oidc = auth.oauth and auth.oauth.oidc
    return bool(
        auth.keys
        or (oidc and oidc.upstream == "service")
        or (auth.issuer and not auth.issuer.exchange)
    )
