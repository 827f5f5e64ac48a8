"""Phrases that several findings share."""

from collections.abc import Iterable


def some(items: Iterable[object], shown: int = 3) -> str:
    """Such as `a, b, c and 2 more`."""
    texts = list(dict.fromkeys(map(str, items)))
    rest = f" and {len(texts) - shown} more" if len(texts) > shown else ""
    return ", ".join(texts[:shown]) + rest
