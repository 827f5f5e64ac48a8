"""How Spring reads a key, and which text it replaces."""

import re
from collections.abc import Iterator
from typing import Any

from clearance.core.types import KeyPath
from clearance.core.unknown import is_unknown

REFERENCE_PREFIXES = ("encrypted:", "encryptedFile:")


def relaxed(key: str) -> str:
    """Spring binds `kubeconfig-file`, `kubeconfig_file` and `kubeconfigFile` to the same property."""
    return re.sub(r"[^a-z0-9.\[]", "", key.lower())


def first_step(key: str) -> tuple[str, str]:
    """`a.b[0]` as `a` and `b[0]`. To Spring, such a key is the same as nested ones."""
    step, *rest = re.split(r"[.\[\]]+", key.lstrip(".["), maxsplit=1)
    return step, "".join(rest)


def has_placeholder(text: str) -> bool:
    """Whether Spring may replace part of `text`. Anything may stand between the braces, `$` and `{` too."""
    return "}" in text.partition("${")[2]


def is_literal(text: str) -> bool:
    """Whether clouddriver gets this very text."""
    return not (is_unknown(text) or has_placeholder(text) or text.startswith(REFERENCE_PREFIXES))


def find_property(config: Any, name: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path and value of a dotted property, however it is spelt and nested."""
    wanted = relaxed(name)
    for key, value in config.items() if isinstance(config, dict) else ():
        if relaxed(key) == wanted:
            yield (key,), value
        elif wanted.startswith(prefix := f"{relaxed(key)}."):
            for path, found in find_property(value, wanted.removeprefix(prefix)):
                yield (key, *path), found


def keys_under(config: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each key that goes on beyond a dotted property, without that start, and its value."""
    for key, value in config.items() if isinstance(config, dict) else ():
        rest, wanted = key, name
        while rest and wanted and relaxed(first_step(rest)[0]) == relaxed(first_step(wanted)[0]):
            rest, wanted = first_step(rest)[1], first_step(wanted)[1]
        if not rest:
            yield from keys_under(value, wanted)
        elif not wanted:
            yield rest, value


def leaves_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Spring makes one property of each."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_in(item, (*path, step))
    else:
        yield path, value
