"""What an unquoted YAML scalar means to the programs that will read the same file."""

import re
from enum import Enum
from typing import Any


class Dialect(Enum):
    PULUMI = "pulumi"
    """Go's yaml.v3, which reads stack files: `no` is text."""
    KUBERNETES = "kubernetes"
    """Go's yaml.v2, which reads manifests and kubeconfigs: `no` is false."""


def _spellings(words: str, value: Any) -> dict[str, Any]:
    return {form: value for word in words.split() for form in (word, word.title(), word.upper())}


_COMMON = {"": None, **_spellings("~ null", None), **_spellings("true", True), **_spellings("false", False)}
_WORDS = {
    Dialect.PULUMI: _COMMON,
    Dialect.KUBERNETES: _COMMON | _spellings("y yes on", True) | _spellings("n no off", False),
}
_INTEGERS = (
    (re.compile(r"[-+]?0[oO]?[0-7]+"), 8),
    (re.compile(r"[-+]?(?:0|[1-9][0-9]*)"), 10),
    (re.compile(r"[-+]?0[xX][0-9a-fA-F]+"), 16),
    (re.compile(r"[-+]?0[bB][01]+"), 2),
)
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LONGEST_NUMBER = 400


def resolve_scalar(text: str, dialect: Dialect) -> Any:
    if text in _WORDS[dialect]:
        return _WORDS[dialect][text]
    if text[0] not in "+-.0123456789" or len(text) > _LONGEST_NUMBER:
        return text
    digits = text.replace("_", "")
    for pattern, base in _INTEGERS:
        if pattern.fullmatch(digits):
            return int(digits, base)
    # Go keeps as text what overflows a float, such as the commit id 12e3456.
    if _FLOAT.fullmatch(digits) and abs(float(digits)) != float("inf"):
        return float(digits)
    return text
