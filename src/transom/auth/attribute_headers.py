"""The headers in which a caller who sends a key chooses attributes, as the public may see them."""

from typing import NamedTuple

from transom.config import AuthSettings


class AttributeHeader(NamedTuple):
    """It names the choices, and never holds their values, which may be the API's addresses."""

    name: str
    label: str
    choices: list[str]
    """Empty if the header takes any DNS label."""
    default: str | None
    """What a client may send for a caller who chose nothing."""
    required: bool
    description: str


def attribute_headers(auth: AuthSettings) -> list[AttributeHeader]:
    # Our own keys and OAuth tokens carry their attributes, and are refused beside a header that
    # differs. Where they are taken, a client must be free to send no header.
    may_be_carried = bool(auth.keys or auth.oauth or auth.issuer)
    headers = []
    for name, each in auth.attributes.items():
        if not each.header or each.pointer:
            continue
        description = f"The {name} of your account: {each.expected}."
        if each.default:
            description += f" The default is {each.default}."
        if may_be_carried:
            description += f" Leave it out if your key or token was issued with its {name}."
        headers.append(
            AttributeHeader(
                name=each.header,
                label=each.label_of(name),
                choices=list(each.values),
                default=None if may_be_carried else each.default,
                required=not (may_be_carried or each.default),
                description=description,
            )
        )
    return headers
