"""What a document says of secrets: the fields that hold one, and the operations that make one."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from transom.answers.members import WRAPPERS
from transom.answers.secret_names import CREDENTIAL_FIELDS, secrecy_of
from transom.model import Json, JsonObject, Tool
from transom.model.operation import Operation, without_variables
from transom.model.secrets import OTHER_FIELDS, DeclaredSecrets, Secrecy
from transom.naming import singular, word_set, words
from transom.openapi.document import Document, as_list, as_object, as_text, is_reference, is_true
from transom.schema.subschemas import COMPOSITION

_THROUGH = (*COMPOSITION, "items")
_CREDENTIAL = (
    r"secret|password|passphrase|(?:api|secret|private|signing) ?key"
    r"|(?:access|refresh|auth|authentication|api|bearer|static|session|registration) token"
)
_MODIFIER = (
    r"(?!(?:the|an?|of|for|to|in|on|if|or|and|with|by|is|was|has|when|whether|that|which|no) )\S+ "
)
_DESCRIBES_SECRET = re.compile(
    r"(?:(?:the )?(?:\w+ )?(?:hash|value) of )?(?:the |an? )?"
    rf"(?:{_MODIFIER}){{0,3}}(?:{_CREDENTIAL})"
    r"(?:$|[.,;(]| (?:of|for|to|that|which|used|string|value|\())"
    r"|.{0,80}\b(?:use|pass|send|value)\w* (?:\w+ ){0,3}(?:the )?(?:http )?`?authorization`? header"
    r"|.{0,200}(?:(?:kept|keep it|keep this) secret|(?:shown|displayed) only once|only shown once)"
)
_SPEAKS_OF_ACCESS = re.compile(r"key|token|secret|auth|passw|credential|sign")
_NOT_THE_VALUE = word_set(
    "id ids uid uuid name names type kind description url uri path file var ref arn prefix "
    "suffix hint label title last eight four at on date status scope scopes policy length"
)
_BESIDE_A_NAME = word_set(
    "response result dto out output model schema list item info details data read view full "
    "created with by id get create new v"
)
_MAKING = word_set(
    "create post add new generate issue mint obtain exchange request acquire provision"
)
_RESETTING = word_set("reset rotate regenerate refresh renew roll reissue")
_USING = word_set(
    "verify validate check introspect inspect revoke blacklist search list count test decode "
    "delete remove destroy invalidate"
)
_STORING = word_set("store save register import upload")
_MAILING = word_set("request send sends forgot forgotten email emails mail link")
_CREDENTIAL_NOUNS = word_set(
    "token key pat secret password credential login signin authenticate robot oauth auth"
)
_OTHER_TOKENS = word_set("push fcm apns nft erc design tokenize metadata")
_PUBLIC_KEYS = word_set("public ssh gpg pgp deploy")
_KEYS_FOR_ACCESS = word_set("access app application admin master root stream subscription")
_AFTER_THE_OBJECT = word_set("by with for of to from in on using via that which and")
_ABOUT_A_CREDENTIAL = (_NOT_THE_VALUE - word_set("name url uri path")) | word_set(
    "expires expiry expiration in time created email user account object livemode ok"
)
_FEW_FIELDS = 10
# Through its references, almost any answer of a large API leads to some secret.
_NEAR_LEVELS = 2


class DocumentSecrets:
    """Finds the secrets in a document's response schemas. It reads each once, when first needed."""

    def __init__(self, document: Document, operations: Sequence[Operation]) -> None:
        self._document = document
        self._operations = operations
        self._known: dict[tuple[object, ...], DeclaredSecrets] = {}

    def of(self, operation: Operation, answers: Sequence[Json]) -> DeclaredSecrets:
        """Returns the fields of an operation's answer that the document shows to be secret.

        `answers` are the operation's response schemas, as the document has them.
        """
        declared = self._tree(answers)
        fields: dict[str, Secrecy] = {}
        if names_credential(subject := _subject(operation)):
            fields = {name: _secrecy_in(subject, name) for name in CREDENTIAL_FIELDS}
            del fields["secret"]
            if operation.path.rstrip("/").endswith("/token"):  # `/tokens` may be currencies.
                fields["token"] = Secrecy.TEXT
        elif operation.path.rstrip("/") in self._identified_by_token:
            fields = {"token": Secrecy.SIGNED}
        # The record may stand alone, or in a wrapper that the document does not describe.
        below = {
            name: replace(inner, fields=fields | inner.fields) if fields else inner
            for name, inner in ({OTHER_FIELDS: declared} | declared.below).items()
        }
        parts = [part for each in answers for part in self._document.flatten(each)]
        is_secret = any(part.get("format") == "password" for part in parts)
        return replace(declared, fields=fields | declared.fields, below=below, is_secret=is_secret)

    def makes_credential(self, operation: Operation, body: Json, answers: Sequence[Json]) -> bool:
        """Returns True if the operation's purpose is to create or reset a credential.

        A secret that is just one field of a record does not count. `body` and `answers` are the
        operation's schemas in the document.
        """
        if operation.method not in ("POST", "PUT", "PATCH"):
            return False
        name = _name_of(operation)
        resets = not _RESETTING.isdisjoint(name)
        if not ((resets or operation.method == "POST") and _USING.isdisjoint(name)):
            return False
        subject, said = _subject(operation), {*name, *_object_of(operation.summary)}
        is_named = _is_named_for_credential(operation, subject)
        fields = self._unwrapped_fields(answers)
        if not is_named and len(fields) > _FEW_FIELDS:
            return False
        holder = subject if _is_plainly_credential(subject) else self._holder(answers) or subject
        made = {each for each in fields if self._is_given_out(each, fields[each], holder)}
        is_plain = _is_plainly_credential(subject) or Secrecy.TEXT in map(secrecy_of, made)
        if not (is_plain or _OTHER_TOKENS.isdisjoint(said)):
            return False
        taken, required = self._unwrapped_fields([body]).keys(), self._required(body)
        if resets and names_credential(subject):
            is_mailed = _MAILING & {*name, *words(operation.summary)} or (
                taken and taken <= {"email", "username"}
            )
            return bool(made) or not (subject[-1] == "password" and is_mailed)
        stores = not _STORING.isdisjoint([*name, *words(operation.summary)[:1]])
        if not fields:
            # Under `/secrets`, most APIs store a secret that the caller brings.
            is_made = names_credential(subject) and subject[-1] not in ("secret", "password")
            return is_made and not (stores or subject[-1] in taken)
        brought = required if is_named and not stores else required | taken
        if not (made if resets else made - brought):
            return False
        return is_named or _only_describe_credential(fields.keys() - made, holder)

    @cached_property
    def _identified_by_token(self) -> set[str]:
        """The paths of records whose id is called their token, as in `/cards/{card_token}`."""
        found: set[str] = set()
        for operation in self._operations:
            path = operation.path.rstrip("/")
            parent, _, last = path.rpartition("/")
            if last.lower().endswith("token}") and not parent.endswith("}"):
                found |= {path, parent}
        return found

    def _tree(self, answers: Sequence[Json]) -> DeclaredSecrets:
        """Builds the tree of the secret fields in the schemas `answers`."""
        # A queue, since references may chain deeper than Python's recursion limit.
        waiting: list[tuple[DeclaredSecrets, list[Json]]] = []

        def node(schemas: list[Json]) -> DeclaredSecrets:
            key = tuple(each["$ref"] if is_reference(each) else id(each) for each in schemas)
            if key not in self._known:
                self._known[key] = DeclaredSecrets()
                waiting.append((self._known[key], schemas))
            return self._known[key]

        root = node(list(answers))
        for declared, schemas in waiting:
            holder = self._holder(schemas)
            for name, inner in self._fields(schemas).items():
                if (secrecy := self._secrecy(name, inner, holder)) is not secrecy_of(name):
                    declared.fields |= dict.fromkeys([name, *self._xml_names(inner)], secrecy)
                if secrecy >= Secrecy.OPAQUE and self._is_secret(name, inner, holder):
                    declared.documented.append(name)
                if any(_may_hold_fields(each) for each in inner):
                    declared.below[name] = node(inner)
        return root

    def _parts(self, schemas: Iterable[Json]) -> list[JsonObject]:
        return [part for each in schemas for part in self._document.flatten(each, _THROUGH)]

    def _xml_names(self, schemas: list[Json]) -> Iterable[str]:
        names = (as_text(as_object(part.get("xml")).get("name")) for part in self._parts(schemas))
        return filter(None, names)

    def _fields(self, schemas: Iterable[Json]) -> dict[str, list[Json]]:
        fields: dict[str, dict[int, Json]] = defaultdict(dict)
        for part in self._parts(schemas):
            for name, inner in as_object(part.get("properties")).items():
                fields[name][id(inner)] = inner
            patterned = as_object(part.get("patternProperties")).values()
            for inner in filter(as_object, [part.get("additionalProperties"), *patterned]):
                fields[OTHER_FIELDS][id(inner)] = inner
        return {name: list(found.values()) for name, found in fields.items()}

    def _unwrapped_fields(self, schemas: Sequence[Json]) -> dict[str, list[Json]]:
        fields = self._fields(schemas)
        for wrapper in fields.keys() & WRAPPERS:
            fields |= self._fields(fields.pop(wrapper))
        return fields

    def _required(self, body: Json) -> set[str]:
        wrapped = [each for name in WRAPPERS for each in self._fields([body]).get(name, ())]
        parts = self._parts([body, *wrapped])
        return {str(name) for part in parts for name in as_list(part.get("required"))}

    def _holder(self, schemas: Iterable[Json]) -> list[str]:
        """Returns the words of the first `$ref` name in `schemas`, such as `access` and `token`."""
        refs = [part["$ref"] for part in self._parts(schemas) if is_reference(part)]
        return _head(words(refs[0].rpartition("/")[2])) if refs else []

    def _is_secret(self, name: str, schemas: list[Json], holder: list[str]) -> bool:
        kinds = {kind for part in self._parts(schemas) for kind in as_list(part.get("type"))}
        is_text = "string" in kinds or not kinds
        return is_text and self._secrecy(name, schemas, holder) >= Secrecy.OPAQUE

    def _is_given_out(self, name: str, schemas: list[Json], holder: list[str]) -> bool:
        """Returns True if the field is a secret that an answer can hold.

        `holder` is the words of its object's name. A `writeOnly` field is never in an answer, and a
        field named `tokens` holds the pieces of a text.
        """
        if name == "tokens" or not self._is_secret(name, schemas, holder):
            return False
        return not any(is_true(part.get("writeOnly")) for part in self._parts(schemas))

    def _secrecy(self, name: str, schemas: list[Json], holder: list[str]) -> Secrecy:
        parts, by_name = self._parts(schemas), secrecy_of(name)
        if any(
            is_true(part.get("writeOnly")) or part.get("format") == "password" for part in parts
        ):
            return Secrecy.ALL
        if any("enum" in part for part in parts):
            return Secrecy.NONE if all("properties" not in part for part in parts) else by_name
        said = next(filter(None, (as_text(part.get("description")) for part in parts)), "")
        said = " ".join(said[:300].lower().split())
        if by_name is Secrecy.TEXT:
            # A described `apiKey` may be the key of an API in a list of them.
            is_doubted = said and "key" in name.lower() and not _SPEAKS_OF_ACCESS.search(said)
            return Secrecy.OPAQUE if is_doubted else by_name
        if name.lower() in CREDENTIAL_FIELDS and names_credential(holder):
            return max(by_name, _secrecy_in(holder, name.lower()))
        is_text = any("string" in as_list(part.get("type")) for part in parts)
        if (
            is_text
            and _DESCRIBES_SECRET.match(said)
            and _NOT_THE_VALUE.isdisjoint(words(name)[-1:])
        ):
            return Secrecy.TEXT
        return by_name


def names_credential(name: list[str]) -> bool:
    """Returns True if the words name a credential, as `access token` and `token` do.

    A bare `key` does not: it may be a public key, or an index.
    """
    return name[-1:] in (["token"], ["credential"]) or _is_plainly_credential(name)


def _is_plainly_credential(name: list[str]) -> bool:
    """Returns True if the words can only name a credential. A bare `token` may be a currency."""
    if name[-1:] == ["key"] and not _PUBLIC_KEYS.isdisjoint(name):
        return False
    is_for_access = name[-1:] == ["key"] and not _KEYS_FOR_ACCESS.isdisjoint(name[-2:-1])
    return is_for_access or name[-1:] == ["pat"] or secrecy_of("_".join(name)) is Secrecy.TEXT


def _secrecy_in(credential: list[str], field: str) -> Secrecy:
    """Returns which values of `field` to hide, in an object whose name is the words `credential`.

    `field` is one of `CREDENTIAL_FIELDS`. Any text is hidden only in a `token` of an object that
    can only be a credential, such as an access token.
    """
    if field != "token":
        return Secrecy.OPAQUE
    return Secrecy.TEXT if _is_plainly_credential(credential) else Secrecy.NON_WORD


def _is_named_for_credential(operation: Operation, subject: list[str]) -> bool:
    nouns = {*subject[-1:], *_head(words(operation.operation_id or ""))[-1:]}
    return "oauth" in _name_of(operation) or not _CREDENTIAL_NOUNS.isdisjoint(nouns)


def _only_describe_credential(fields: Iterable[str], holder: list[str]) -> bool:
    """Returns True if `fields`, an answer's other fields, only describe its secret.

    An answer with an `id` is a record, such as a user or a webhook, that also has a secret, unless
    `holder` names a credential or a session.
    """
    names = [words(each) for each in fields]
    is_record = ["id"] in names and not (names_credential(holder) or holder[-1:] == ["session"])
    return not is_record and {word for name in names for word in name[-1:]} <= _ABOUT_A_CREDENTIAL


def _may_hold_fields(schema: Json) -> bool:
    keywords = as_object(schema)
    holding = ("$ref", "properties", "additionalProperties", "patternProperties", *_THROUGH)
    return keywords.get("type") == "object" or not keywords.keys().isdisjoint(holding)


def _name_of(operation: Operation) -> list[str]:
    last = without_variables(operation.path).rstrip("/").rpartition("/")[2]
    return words(f"{operation.operation_id or operation.method} {last}")


def _subject(operation: Operation) -> list[str]:
    """Returns the words for what an operation acts on: `api key` for `/api-keys/{id}/rotate`.

    The operation's id or summary may name a credential where its path has only `/keys`.
    """
    named = words(without_variables(operation.path))
    in_path, *said = (
        _head([word for word in each if word not in _MAKING | _RESETTING])[-3:]
        for each in (named, _object_of(operation.operation_id or ""), _object_of(operation.summary))
    )
    if _is_plainly_credential(in_path):
        return in_path
    return next(filter(_is_plainly_credential, said), in_path)


def _object_of(action: str) -> list[str]:
    """Returns the words of `action` up to the end of its object: `get user` of `getUserById`."""
    return list(takewhile(lambda word: word not in _AFTER_THE_OBJECT, words(action)))


def _head(name: list[str]) -> list[str]:
    """Drops trailing words such as `response` from a name, and makes its last word singular."""
    name = list(name)
    while name and name[-1] in _BESIDE_A_NAME:
        name.pop()
    return [*name[:-1], *map(singular, name[-1:])]


def secrets_in_answer(tool: Tool) -> list[str]:
    """Names the secret fields in the top two levels of a tool's documented answer."""
    found: list[str] = []
    level = [tool.output.secrets()]
    for _ in range(_NEAR_LEVELS):
        found += (name for each in level for name in each.documented)
        level = list(dict.fromkeys(inner for each in level for inner in each.below.values()))
    return list(dict.fromkeys(found))
