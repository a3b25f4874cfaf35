"""Encrypting and signing with the server's secrets. The first encrypts, and any decrypts."""

import hmac
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from transom.problems import SetupError
from transom.store.location import IN_MEMORY, is_postgres, make_folder

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

# An encrypted value is the prefix, the secret's id, a nonce, and AES-256-GCM's output.
_PREFIX = b"\0ts1"
_ID_BYTES = 4
HEADER_BYTES = len(_PREFIX) + _ID_BYTES
_NONCE_BYTES = 12
_SHORTEST_MAC = 12
_SECRET_BYTES = 32

NamedKind = Literal["handles", "latest-writes", "recent-writes", "usage"]
"""The kinds of record that are found by a name which the keyring makes."""

ExportedKeys = Mapping[str, bytes]
"""Some of one secret's keys, by their labels. They tell nothing of its other keys."""


class _DerivedKeys:
    """The keys that come from one secret, each derived when it is first used."""

    def __init__(self, secret: str | ExportedKeys) -> None:
        self._secret = secret
        self._ciphers: dict[str, AESGCM] = {}
        self._signing_keys: dict[str, bytes] = {}

    @cached_property
    def header(self) -> bytes:
        return _PREFIX + self._derive("id")[:_ID_BYTES]

    def cipher(self, space: str) -> "AESGCM":
        if space not in self._ciphers:
            from cryptography.hazmat.primitives.ciphers.aead import AESGCM

            self._ciphers[space] = AESGCM(self._derive(f"seal {space}"))
        return self._ciphers[space]

    def sign(self, purpose: str, message: bytes) -> bytes:
        if purpose not in self._signing_keys:
            self._signing_keys[purpose] = self._derive(f"sign {purpose}")
        return hmac.digest(self._signing_keys[purpose], message, "sha256")

    def export(self, purpose: str) -> ExportedKeys:
        return {
            label: self._derive(label) for label in ("id", f"seal {purpose}", f"sign {purpose}")
        }

    def _derive(self, label: str) -> bytes:
        if not isinstance(self._secret, str):
            return self._secret[label]
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        function = HKDF(SHA256(), 32, salt=None, info=f"transom {label}".encode())
        return function.derive(os.fsencode(self._secret))


class Keyring:
    """The server's secrets, newest first, so that one can be replaced with no record lost."""

    def __init__(self, secrets: Sequence[str | ExportedKeys]) -> None:
        self._secrets = [_DerivedKeys(secret) for secret in secrets]
        self.naming_keys: dict[NamedKind, bytes] = {}
        """The keys for `name`. `load_stored_keys` reads them, and `retired`, from the store."""
        self.retired: list[tuple[float, ExportedKeys]] = []
        """The keys for cursors of each former secret, with the time until which they hold."""

    def encrypt(self, space: str, key: str, plain: bytes, *, repeatable: bool = False) -> bytes:
        """Encrypts `plain` so that it decrypts only under the same space and key.

        With `repeatable`, equal input gives equal output, as the nonce is a MAC of the input.
        """
        secret = self._secrets[0]
        if repeatable:
            message = b"%d:%b%b" % (len(data := _associated_data(key)), data, plain)
            nonce = secret.sign(f"nonce {space}", message)[:_NONCE_BYTES]
        else:
            nonce = os.urandom(_NONCE_BYTES)
        return (
            secret.header
            + nonce
            + secret.cipher(space).encrypt(nonce, plain, _associated_data(key))
        )

    def decrypt(self, space: str, key: str, encrypted: bytes) -> bytes | None:
        """The plain text, or `None` if the value was changed or moved, or its secret is gone."""
        from cryptography.exceptions import InvalidTag

        start = HEADER_BYTES + _NONCE_BYTES
        nonce, ciphertext = encrypted[HEADER_BYTES:start], encrypted[start:]
        for secret in self._secrets:
            if ciphertext and encrypted.startswith(secret.header):
                with suppress(InvalidTag):
                    return secret.cipher(space).decrypt(nonce, ciphertext, _associated_data(key))
        return None

    def is_outdated(self, value: bytes) -> bool:
        """Whether `value` is encrypted with any secret but the first. Its header is enough."""
        return value.startswith(_PREFIX) and not value.startswith(self._secrets[0].header)

    def name(self, kind: NamedKind, message: bytes) -> bytes:
        """A MAC by which to find a record. It stays the same when the secret changes."""
        return hmac.digest(self.naming_keys[kind], message, "sha256")

    def sign(self, purpose: str, message: bytes) -> bytes:
        """A MAC for a value that a client holds. It changes with the secret: never store it."""
        return self._secrets[0].sign(purpose, message)

    def verify(self, purpose: str, message: bytes, mac: bytes) -> bool:
        """Whether any secret signed `message`. `mac` may be truncated, down to 12 bytes."""
        return len(mac) >= _SHORTEST_MAC and any(
            hmac.compare_digest(secret.sign(purpose, message)[: len(mac)], mac)
            for secret in self._secrets
        )

    def export(self, purpose: str) -> list[ExportedKeys]:
        """Returns each secret's derived keys for `purpose`, such as cursors, the newest first."""
        return [secret.export(purpose) for secret in self._secrets]

    def with_retired(self, moment: float) -> "Keyring":
        """A keyring for cursors alone, which also has the retired keys that hold at `moment`."""
        keyring = Keyring([keys for until, keys in self.retired if moment < until])
        keyring._secrets[:0] = self._secrets
        return keyring


def _associated_data(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def load_keyring(location: str, secrets: Sequence[str]) -> Keyring:
    """Uses `secrets` or, with none, the file beside an SQLite store, which it makes if need be."""
    if secrets:
        return Keyring(secrets)
    if is_postgres(location):
        raise SetupError(
            "[server] secret is needed with a PostgreSQL store, so that every server can read "
            "what the others wrote. Make one with `openssl rand -hex 32` and give it to each: "
            'secret = "${TRANSOM_SECRET}".'
        )
    if location == IN_MEMORY:
        return Keyring([_new_secret()])
    return Keyring([_secret_from(Path(f"{location}.secret"))])


def _new_secret() -> str:
    return os.urandom(_SECRET_BYTES).hex()


def _secret_from(path: Path) -> str:
    try:
        if not path.exists():
            _create_secret(path)
        secret = path.read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise SetupError(
            f"The store's secret {path} cannot be read or made: {error}. "
            "Set --store or [server] store to a file that this user may write."
        ) from None
    if len(secret.encode()) < _SECRET_BYTES:
        raise SetupError(
            f"{path} holds fewer than {_SECRET_BYTES} bytes. Restore it, or delete it to start "
            "with a new secret, which signs everyone out."
        )
    return secret


def _create_secret(path: Path) -> None:
    """Writes a new secret through a hard link, so it appears whole and only one worker wins."""
    make_folder(path.parent)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(_new_secret(), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
