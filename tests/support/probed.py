"""Documents of several reads, for `transom probe`."""

import re

from support.operations import document, parameter


def reads(*paths, **parameters):
    """A GET for each path, named `read0` and so on. `read0=[...]` gives one more parameters."""
    operations = {}
    for number, path in enumerate(paths):
        name = f"read{number}"
        own = [parameter(one, "path") for one in re.findall(r"\{(.*?)\}", path)]
        made = document(f"GET {path}", operationId=name, parameters=own + parameters.get(name, []))
        operations |= made["paths"]
    return document() | {"paths": operations}
