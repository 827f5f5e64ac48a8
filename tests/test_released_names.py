"""What a release offered keeps working. Add a fixture for a new release; never edit one.

A fixture lists, for each `module:name`, its members, its `(arguments)` and its `method(arguments)`.
"""

import inspect
import json
from importlib import import_module

import pytest

from tests.support.engine import REPOSITORY

RELEASED = [
    pytest.param(name, parts.split(), id=f"{path.stem}-{name}")
    for path in sorted(REPOSITORY.glob("tests/fixtures/names-*.json"))
    for name, parts in json.loads(path.read_text()).items()
]


def offers(thing, part):
    member, _, argument = part.rstrip(")").partition("(")
    if argument:
        return argument in inspect.signature(getattr(thing, member) if member else thing).parameters
    return hasattr(thing, member) or any(member in inspect.get_annotations(base) for base in thing.__mro__)


@pytest.mark.parametrize(("name", "parts"), RELEASED)
def test_a_released_name_imports_with_its_members_and_arguments(name, parts):
    module, attribute = name.split(":")
    thing = getattr(import_module(module), attribute)
    assert [part for part in parts if not offers(thing, part)] == []
