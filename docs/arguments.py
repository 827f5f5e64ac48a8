"""Writes components/clearance/args.py from the models. `make docs` runs it."""

import inspect
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from clearance.core.config import models_in
from clearance.core.waivers import Waiver
from clearance.stack.schema import section_models

TARGET = Path(__file__).parents[1] / "components/clearance/args.py"

_HEAD = '''\
# Generated from the models by `make docs`.
# ruff: noqa
# fmt: off
"""The components' nested arguments. Each has the keys of its model, and takes Outputs as values."""

from typing import TYPE_CHECKING, Any, Literal, Required, TypedDict

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from datetime import date
    from pathlib import PurePath

    from pulumi import Input
'''
_SCALARS = {str: "str", bool: "bool", int: "int", float: "float", NoneType: "None", date: "date | str"}
_TAKES_A_PATH = re.compile(r"\b(?:path|paths|project file)\b", re.IGNORECASE)


def argument_names() -> dict[type[BaseModel], str]:
    """Every model below a section. Of two with one name, the later is prefixed with its domain."""
    names: dict[type[BaseModel], str] = {Waiver: "WaiverArgs"}

    def visit(model: type[BaseModel]) -> None:
        for field in model.model_fields.values():
            for inner in models_in(field.annotation):
                if inner not in names:
                    name = inner.__name__.removesuffix("Config") + "Args"
                    domain = inner.__module__.split(".")[1].capitalize()
                    names[inner] = domain + name if name in names.values() else name
                    visit(inner)

    for section in section_models().values():
        visit(section)
    return names


def source() -> str:
    names = argument_names()
    imports = sorted(
        f"    from {model.__module__} import {model.__name__} as {_model_alias(name)}"
        for model, name in names.items()
    )
    exported = "".join(f'    "{name}",\n' for name in sorted(names.values()))
    classes = [_class(model, names) for model in names]
    return "\n".join([_HEAD, *imports, "", f"__all__ = [\n{exported}]\n", *classes])


def _class(model: type[BaseModel], names: dict[type[BaseModel], str]) -> str:
    lines = ["", f"class {names[model]}(TypedDict, total=False):", _docstring(model.__doc__), ""]
    for key, field in model.model_fields.items():
        written = repr(_field_type(field, names))
        lines.append(f"    {key}: {f'Required[{written}]' if field.is_required() else written}")
        lines.append(_docstring(field.description))
    return "\n".join(lines) + "\n"


def _model_alias(name: str) -> str:
    return name.removesuffix("Args") + "Model"


def _docstring(text: str | None) -> str:
    escaped = inspect.cleandoc(text or "").replace("\\", "\\\\").replace('"""', r"\"\"\"")
    return '    """' + re.sub('"$', '" ', escaped).replace("\n", "\n    ") + '"""'


def _field_type(field: FieldInfo, names: dict[type[BaseModel], str]) -> str:
    text = "str | PurePath" if _TAKES_A_PATH.search(field.description or "") else "str"

    def plain(annotation: Any) -> str:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return plain(_accepted(arguments[0], arguments[1:]))
        if origin is Literal:
            return f"Literal[{', '.join(map(repr, arguments))}]"
        if origin in (Union, UnionType):
            return " | ".join(dict.fromkeys(map(plain, arguments)))
        if origin in (list, tuple, set, frozenset):
            return f"Sequence[{as_input(arguments[0])}]"
        if origin is dict:
            return f"Mapping[str, {as_input(arguments[1])}]"
        if annotation in names:
            return f"{names[annotation]} | {_model_alias(names[annotation])}"
        return text if annotation is str else _SCALARS.get(annotation, "Any")

    def as_input(annotation: Any) -> str:
        return "Any" if (written := plain(annotation)) == "Any" else f"Input[{written}]"

    return as_input(_accepted(field.annotation, field.metadata))


def _accepted(annotation: Any, metadata: Sequence[Any]) -> Any:
    """A validator that runs first may take more than the field holds, and says so for the JSON Schema."""
    wider = (getattr(item, "json_schema_input_type", None) for item in metadata)
    return next((each for each in wider if get_origin(each) or isinstance(each, type)), annotation)


if __name__ == "__main__":
    TARGET.write_text(source())
