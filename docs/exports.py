"""Writes what follows from the list of domains: the package's exports and the layers. `make docs` runs it."""

import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import is_typeddict

import pulumi

from clearance.stack.sections import DOMAINS

_ROOT = Path(__file__).parents[1]
_PACKAGE, _SETTINGS = _ROOT / "components/clearance/__init__.py", _ROOT / "pyproject.toml"
_SOURCE = '''\
# Generated from the domains by `make docs`.
"""Deploy accounts and cloud identities for a Kubernetes platform, proven before they land."""

from importlib import import_module
from typing import TYPE_CHECKING, is_typeddict

from clearance.args import *  # noqa: F403
from clearance.core import process

if TYPE_CHECKING:
{imports}
if process.IS_PROGRAM:
    from clearance.cluster import sdk

    sdk.start_providers()
process.set_up()

# Imported on first use, so that the CLI starts without Pulumi.
_MODULES = {{
{modules}}}
if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise take any misspelt name for one of these.
    __all__ = [*_MODULES, *(name for name, value in globals().items() if is_typeddict(value))]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'clearance' has no attribute {{name!r}}")
        return getattr(import_module(_MODULES[name]), name)
'''


def output_modules() -> list[ModuleType]:
    names = (f"clearance.{package}.outputs" for package in ("core", *DOMAINS))
    return [import_module(name) for name in names if find_spec(name)]


def exported() -> list[type]:
    """The public components, and the shapes of their outputs."""
    components = (import_module(f"clearance.{package}.component") for package in ("cluster", *DOMAINS))
    return [
        value
        for module in (*components, *output_modules())
        for name, value in vars(module).items()
        if isinstance(value, type) and value.__module__ == module.__name__ and not name.startswith("_")
        if issubclass(value, pulumi.ComponentResource) or is_typeddict(value)
    ]


def files() -> dict[Path, str]:
    names = sorted((each.__module__, each.__name__) for each in exported())
    source = _SOURCE.format(
        imports="".join(f"    from {module} import {name} as {name}\n" for module, name in names),
        modules="".join(f'    "{name}": "{module}",\n' for module, name in names),
    )
    lists = {
        "the domains": f'"{" | ".join(sorted(DOMAINS))}"',
        "the domains' packages": ", ".join(f'"clearance.{name}"' for name in sorted(DOMAINS)),
    }
    settings = re.sub(
        r"(?m)^  .*(,  # `make docs` writes (.*))$",
        lambda line: f"  {lists[line[2]]}{line[1]}",
        _SETTINGS.read_text(),
    )
    return {_PACKAGE: source, _SETTINGS: settings}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
