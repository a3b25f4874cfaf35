"""The OAuth routes: the discovery documents, and the endpoints of the built-in issuer."""

from starlette.routing import Route

from transom.auth import Gate


def routes(gate: Gate) -> list[Route]:
    if gate.resource is None:
        return []
    # Imported only when OAuth is on, since they bring jwt and cryptography.
    from transom.web.oauth import browser, discovery, machine

    found = discovery.resource_routes(gate.resource)
    if issuer := gate.issuer:
        proxies = gate.settings.server.trusted_proxies
        found += discovery.issuer_routes(issuer)
        found += machine.routes(issuer, proxies)
        found += browser.routes(issuer, proxies)
    return found
