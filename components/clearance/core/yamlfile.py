"""Reads YAML as Go does, remembers lines, and refuses what is ambiguous or explosive.

PyYAML parses. The values are built here from its events, because its own constructor follows other scalar
rules, lets a repeated key win silently, recurses without a limit, and quotes the source in its errors.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from clearance.core import named_files
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, Location, Severity
from clearance.core.types import KeyPath, follow
from clearance.core.yamlscalars import Dialect, resolve_scalar

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000

TOO_DEEP = (f"Values are nested more than {MAX_DEPTH} deep.", "Flatten them.")

_STRING_TAGS = ("!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:binary", "tag:yaml.org,2002:timestamp")
_JSON_ESCAPE = re.compile(rb"(?i)(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\.")


@dataclass(frozen=True)
class Repeat:
    """A key that a mapping sets again."""

    key: str
    earlier_line: int
    line: int

    def __str__(self) -> str:
        return f"The key `{self.key}` is already set on line {self.earlier_line}."


@dataclass
class _Layout:
    """How the values were written. Mappings and lists go by their `id()`."""

    lines: dict[tuple[int, str | int], int] = field(default_factory=dict)
    blanks: set[tuple[int, str | int]] = field(default_factory=set)
    aliased: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Document:
    value: Any
    file: str
    line: int
    repeats: Sequence[Repeat] = ()
    """Those that `last_wins` let pass."""
    _layout: _Layout = field(default_factory=_Layout, repr=False)

    def locate(self, *path: str | int) -> Location:
        """The line of the value at `path`, or of the nearest ancestor that exists."""
        value, line = self.value, self.line
        for step in path:
            if (id(value), step) not in self._layout.lines:
                break
            value, line = value[step], self._layout.lines[id(value), step]
        return Location(self.file, line)

    def path_at(self, line: int) -> KeyPath:
        """The path of the outermost value that starts on this line."""
        value, path, lines = self.value, list[str | int](), self._layout.lines
        while (
            isinstance(value, dict | list)
            and (not path or self.locate(*path).line < line)
            and line > self.line
        ):
            steps = value if isinstance(value, dict) else range(len(value))
            starts = {lines[id(value), step]: step for step in steps if (id(value), step) in lines}
            if not (earlier := [start for start in starts if start <= line]):
                break
            path.append(starts[max(earlier)])
            value = follow(value, (path[-1],))
        return tuple(path)

    def child(self, *path: str | int) -> "Document":
        return Document(follow(self.value, path), self.file, self.locate(*path).line, (), self._layout)

    def is_aliased(self, value: Any) -> bool:
        return isinstance(value, dict | list) and id(value) in self._layout.aliased

    def loose_end(self) -> KeyPath:
        """The path of the last key, if nothing is written after it, not even `null`."""
        value, path, is_blank = self.value, list[str | int](), False
        while isinstance(value, dict | list) and value:
            path.append(next(reversed(value)) if isinstance(value, dict) else len(value) - 1)
            value, is_blank = follow(value, (path[-1],)), (id(value), path[-1]) in self._layout.blanks
        return tuple(path) if is_blank else ()


def read_bytes(path: Path) -> bytes:
    """A file that the user named, up to the size limit."""
    named_files.note(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as failure:
        remedy = "Check the path and the file's permissions."
        raise _refusal(str(path), None, f"The file cannot be read: {failure.strerror}.", remedy) from None
    if len(content) > MAX_BYTES:
        raise _refusal(str(path), 1, f"The file is larger than {MAX_BYTES // 2**20} MiB.", "Split it.")
    return content


def read_documents(path: Path, dialect: Dialect = Dialect.KUBERNETES) -> list[Document]:
    return load_documents(read_bytes(path), str(path), dialect)


def load_documents(
    source: bytes | str, name: str, dialect: Dialect = Dialect.KUBERNETES, *, last_wins: bool = False
) -> list[Document]:
    """Every document that is not empty. `name` stands for the source in messages.

    A repeated key is refused, as Pulumi and Spring do. With `last_wins` it is taken as kubectl takes it.
    """
    if isinstance(source, bytes) and name.lower().endswith(".json"):
        source = _JSON_ESCAPE.sub(_as_yaml_escape, source)
    try:
        return _Builder(iter(yaml.CSafeLoader(source).get_event, None), name, dialect, last_wins).documents()
    except yaml.MarkedYAMLError as failure:
        line = failure.problem_mark.line + 1 if failure.problem_mark else 1
        remedy = "Correct the syntax at or just before this line. Indent with spaces, never tabs."
        raise _refusal(name, line, f"This is not valid YAML: {failure.problem}.", remedy) from None
    except (yaml.YAMLError, UnicodeError):
        raise _refusal(name, 1, "This is not UTF-8 text.", "Save the file as UTF-8.") from None


def load_mapping(
    source: bytes | str, name: str, dialect: Dialect = Dialect.KUBERNETES, *, last_wins: bool = False
) -> Document:
    """A source that holds one mapping, or nothing."""
    first, *others = load_documents(source, name, dialect, last_wins=last_wins) or [Document({}, name, 1)]
    if others:
        raise _refusal(name, others[0].line, "A second document starts here.", "Keep one document only.")
    if not isinstance(first.value, dict):
        raise _refusal(name, first.line, "The document is not a mapping.", "Write it as key: value pairs.")
    return first


def _as_yaml_escape(match: re.Match[bytes]) -> bytes:
    """JSON writes a character such as an emoji as two escapes, which YAML refuses."""
    return b"\\U%08x" % ord(json.loads(b'"%s"' % match[1].lower())) if match[1] else match[0]


def _refusal(name: str, line: int | None, message: str, remedy: str) -> ClearanceError:
    location = Location(name, line) if line else None
    return ClearanceError(Finding("file.invalid", Severity.ERROR, name, message, remedy, location=location))


@dataclass(frozen=True)
class _Anchor:
    value: Any
    values: int
    characters: int
    height: int


class _Builder:
    """Counts an alias at its expanded size, since that is what everything downstream will walk."""

    def __init__(self, events: Iterator[Any], name: str, dialect: Dialect, last_wins: bool) -> None:
        self._events, self._name, self._dialect, self._last_wins = events, name, dialect, last_wins
        self._anchors: dict[str, _Anchor] = {}
        self._layout = _Layout()
        self._repeats: list[Repeat] = []
        self._values = self._characters = self._deepest = 0
        # The layout is filed under `id()`, so what is only merged, or is overwritten, must not be collected.
        self._dropped: list[Any] = []

    def documents(self) -> list[Document]:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._node(event, 1)) is not None:
                documents.append(Document(value, self._name, _line(event), self._repeats, self._layout))
                self._repeats = []
        return documents

    def _node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent) and not event.anchor:
            self._spend(event, 1, len(event.value), depth)
            return self._scalar(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._spend(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._sequence(depth)
        else:
            value = self._mapping(depth)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = _Anchor(value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: Any) -> Any:
        is_text = bool(event.style) if event.tag is None else event.tag in _STRING_TAGS
        return event.value if is_text else resolve_scalar(event.value, self._dialect)

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            remedy = "Define the anchor before it is used, or quote a value that starts with `*`."
            raise self._refuse(event, "This alias refers to no finished anchor.", remedy)
        self._spend(event, anchor.values, anchor.characters, depth + anchor.height)
        self._layout.aliased.add(id(anchor.value))
        return anchor.value

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._layout.lines[id(items), len(items)] = _line(event)
            items.append(self._node(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, value = self._key(event, depth), self._node(start := next(self._events), depth + 1)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                inherited = self._merge(event, value) | inherited
                continue
            if key in mapping:
                self._repeat(event, key, mapping)
            mapping[key] = value
            self._layout.lines[id(mapping), key] = _line(event)
            if value is None and getattr(start, "value", None) == "":
                self._layout.blanks.add((id(mapping), key))
        for key, value in inherited.items():
            mapping.setdefault(key, value)
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        if isinstance(event, yaml.ScalarEvent):
            if event.anchor:
                self._node(event, depth)
            return str(event.value)
        if isinstance(event, yaml.AliasEvent) and not isinstance(
            key := self._alias(event, depth), dict | list
        ):
            return key if isinstance(key, str) else json.dumps(key)
        raise self._refuse(event, "A key must be text.", "Quote a value that starts with `{` or `[`.")

    def _repeat(self, event: Any, key: str, mapping: dict[str, Any]) -> None:
        repeat = Repeat(key, self._layout.lines[id(mapping), key], _line(event))
        if not self._last_wins:
            raise self._refuse(event, str(repeat), "Keep one of the two.")
        self._repeats.append(repeat)
        self._dropped.append(mapping[repeat.key])

    def _merge(self, event: Any, value: Any) -> dict[str, Any]:
        self._dropped.append(value)
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise self._refuse(event, "`<<` can merge mappings only.", "Point it at an anchored mapping.")
        return {key: item for source in reversed(sources) for key, item in source.items()}

    def _spend(self, event: Any, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refuse(event, *TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            message = (
                f"With its aliases expanded, the file holds more than {MAX_VALUES:,} values "
                f"or {MAX_BYTES // 2**20} MiB."
            )
            raise self._refuse(event, message, "Split the file, or use fewer aliases.")

    def _refuse(self, event: Any, message: str, remedy: str) -> ClearanceError:
        return _refusal(self._name, _line(event), message, remedy)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
