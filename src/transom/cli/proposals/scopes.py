"""Sorts the scopes of an OAuth flow into those for reading and those for writing."""

from collections import defaultdict

from transom.cli.proposals.operations import requirements_of
from transom.cli.proposals.tables import is_plain
from transom.model import JsonObject
from transom.naming import word_set, words
from transom.openapi import Api, Operation
from transom.openapi.document import as_list, as_object, as_text

_READS = word_set("read readonly view get list search openid offline")
_WRITES = word_set("write readwrite create update edit modify delete manage admin full sudo")
_TOO_BROAD = word_set("admin sudo")


def sort_scopes(
    api: Api, scheme: str, flow: JsonObject, verify: Operation | None
) -> dict[str, list[str]]:
    """Goes by each scope's name, and else by the effect of the operations that need it.

    A scope that nothing shows to be needed is left out, so that customers grant no more than that.
    """

    def needed_by(operation: Operation) -> list[str]:
        lists = (as_list(each.get(scheme)) for each in requirements_of(api, operation))
        return [as_text(scope) for scopes in lists for scope in scopes]

    effects = defaultdict(set)
    for operation, tool in zip(api.operations, api.tools, strict=True):
        for scope in needed_by(operation):
            effects[scope].add(tool.effect)
    read: list[str] = []
    write: list[str] = []
    for scope in filter(is_plain, as_object(flow.get("scopes"))):
        said = {*words(scope.rpartition("/")[2])}
        if scope not in effects and "offline" not in said and (effects or said & _TOO_BROAD):
            continue
        only_reads = not said & _WRITES and (said & _READS or effects.get(scope) == {"read"})
        (read if only_reads else write).append(scope)
    # A customer who allows only reading must still pass `verify`.
    if verify and {*read}.isdisjoint(needed := needed_by(verify)):
        read += [scope for scope in needed if scope in write][:1]
    return {"read": read, "write": [scope for scope in write if scope not in read]}
