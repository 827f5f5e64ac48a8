"""Lets a script and the run that it starts hand each other credentials through files.

The key is made for one run and is only ever in memory, so what a killed run leaves behind opens to no one.
"""

import json
import os
from typing import Any

from cryptography.fernet import Fernet

VARIABLE = "CLEARANCE_RUN_KEY"


def new_key() -> str:
    return Fernet.generate_key().decode()


def run_key() -> str | None:
    """In a run that a script started, that script's key."""
    return os.environ.get(VARIABLE) or None


def seal(value: Any, key: str) -> str:
    return Fernet(key).encrypt(json.dumps(value).encode()).decode()


def unseal(sealed: str, key: str) -> Any:
    return json.loads(Fernet(key).decrypt(sealed))
