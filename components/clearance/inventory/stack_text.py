"""Sections as a stack file that a person would have written: in order, and with comments."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from clearance.core.report import printable
from clearance.inventory.passphrase import Passphrase
from clearance.planning.export import Export, Sealed

SCHEMA_LINE = "# yaml-language-server: $schema=clearance.schema.json"
# Pulumi's parser reads more as numbers and flags than PyYAML would quote, such as `1e3`, `0o7` and `y`.
_PLAIN = re.compile(r"(?![yYnN]$)[A-Za-z/][ -~]*")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if _PLAIN.fullmatch(text) else '"')


_Dumper.add_representer(str, _Dumper.text)


def stack_text(sections: Mapping[str, Export], passphrase: Passphrase | None) -> str:
    blocks = ["\n".join(_section(key, export, passphrase)) for key, export in sections.items()]
    salt = [f"encryptionsalt: {passphrase.encryption_salt()}"] if passphrase and passphrase.is_used else []
    return "\n".join([SCHEMA_LINE, "config:", textwrap.indent("\n\n".join(blocks), "  "), *salt, ""])


def _section(name: str, export: Export, passphrase: Passphrase | None) -> Iterator[str]:
    def comment(*path: str | int) -> list[str]:
        return [f"# {printable(export.comments[path])}"] if path in export.comments else []

    yield from comment()
    yield f"{name}:{' {}' * (not export.section)}"
    for key, value in _encrypted(export.section, passphrase).items():
        lines = comment(key)
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            items = [
                line for index, item in enumerate(value) for line in (*comment(key, index), _dump([item]))
            ]
            lines += [f"{key}:", textwrap.indent("\n".join(items), "  ")]
        else:
            lines.append(_dump({key: value}, flow=None if isinstance(value, list) else False))
        yield textwrap.indent("\n".join(lines), "  ")


def _encrypted(value: Any, passphrase: Passphrase | None) -> Any:
    if isinstance(value, Sealed):
        assert passphrase
        return {"secure": passphrase.encrypt(value.text)}
    if isinstance(value, dict):
        return {key: _encrypted(item, passphrase) for key, item in value.items()}
    return [_encrypted(item, passphrase) for item in value] if isinstance(value, list | tuple) else value


def _dump(value: Any, *, flow: bool | None = None) -> str:
    """By default, what holds only scalars goes on one line."""
    return yaml.dump(value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, width=2**30).rstrip()
