"""Encrypts values as Pulumi's `passphrase` secrets provider does, for a stack that no backend has yet."""

import base64
import hashlib
import os
from functools import cached_property
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from clearance.core.yamlfile import read_bytes

_ROUNDS = 1_000_000


class Passphrase:
    def __init__(self, phrase: bytes) -> None:
        self._phrase, self._salt = phrase, os.urandom(8)
        self.is_used = False

    @classmethod
    def from_environment(cls) -> Self | None:
        """Pulumi takes an empty one too, but that would be plain text by another name."""
        if (phrase := os.environ.get("PULUMI_CONFIG_PASSPHRASE")) is not None:
            return cls(os.fsencode(phrase)) if phrase else None
        file = os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE")
        content = read_bytes(Path(file)).strip() if file else b""
        return cls(content) if content else None

    def encrypt(self, text: str) -> str:
        """A `secure:` value."""
        self.is_used, nonce = True, os.urandom(12)
        return f"v1:{_base64(nonce)}:{_base64(self._cipher.encrypt(nonce, text.encode(), None))}"

    def encryption_salt(self) -> str:
        """With a known word, by which Pulumi tells a wrong passphrase."""
        return f"v1:{_base64(self._salt)}:{self.encrypt('pulumi')}"

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(hashlib.pbkdf2_hmac("sha256", self._phrase, self._salt, _ROUNDS))


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
