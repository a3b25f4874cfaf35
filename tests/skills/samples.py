"""Skills to serve in front of the sample API, and a client's way of checking them."""

from base64 import b64decode
from hashlib import sha256

from support.library import modern

MAIN = "skill://refunds/SKILL.md"


def skill(body="Be kind.", front="", name="refunds"):
    """The files of one skill, whose body begins on line 5 if `front` is empty."""
    return {f"{name}/SKILL.md": f"---\nname: {name}\ndescription: Pay back.\n{front}---\n{body}\n"}


def verified_files(client, uri=MAIN):
    """Each file of a skill by its URI, once its digest and size are seen to match its bytes."""
    files = {}
    for listed in client.request("skills/get", uri=uri)["skill"]["resources"]:
        (contents,) = client.request("resources/read", uri=listed["uri"])["contents"]
        data = contents["text"].encode() if "text" in contents else b64decode(contents["blob"])
        digest = f"sha256:{sha256(data).hexdigest()}"
        assert listed == {"uri": contents["uri"], "digest": digest, "size": len(data)}
        files[listed["uri"]] = data
    return files


def post(client, method, address="", /, **params):
    """The HTTP response to a request on 2026-07-28, from a `support.client.Client`."""
    return client.http.post(client.url + address, **modern(method, params))


def names_at(client, address=""):
    listed = post(client, "skills/list", address).json()["result"]["skills"]
    return [entry["frontmatter"]["name"] for entry in listed]
