"""What the tests of the documentation server share."""

from urllib.parse import unquote

import yaml


def write_files(folder, files):
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def answers_of(client, tool, **arguments):
    """Every page of a call, from a `transom.testing.Client`."""
    answers = [client.call(tool, **arguments)]
    while cursor := answers[-1].pagination.get("nextCursor"):
        answers.append(client.call(tool, **arguments, pageCursor=cursor))
    return answers


def read_yaml(text):
    """With a YAML 1.1 reader that the product does not use."""
    return yaml.load(text, yaml.CSafeLoader)


def spec_pages(client, group, **arguments):
    answers = answers_of(client, "get_api_spec", api_group=group, **arguments)
    return [read_yaml(answer.data["spec"]) for answer in answers]


def routes_in(document):
    methods = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
    return [
        f"{method.upper()} {path}"
        for path, item in document["paths"].items()
        for method in [
            *(key for key in item if key in methods),
            *item.get("additionalOperations", ()),
        ]
    ]


def values_under(key, value):
    """Every value that `key` has, at any depth."""
    if isinstance(value, dict) and key in value:
        yield value[key]
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from values_under(key, inner)


def dangling(document):
    """The references that lead nowhere, those of discriminators included."""
    refs = [ref for ref in values_under("$ref", document) if isinstance(ref, str)]
    for discriminator in values_under("discriminator", document):
        if isinstance(discriminator, dict):
            refs += discriminator.get("mapping", {}).values()
    return [ref for ref in set(refs) if not _resolves(ref, document)]


def _resolves(ref, value):
    start, *steps = unquote(ref).split("/")
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        if not isinstance(value, dict) or key not in value:
            return False
        value = value[key]
    return start == "#"
