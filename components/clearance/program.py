"""The Pulumi program: stack config, to components, to outputs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pulumi
from pydantic.alias_generators import to_snake

from clearance.cluster import sdk
from clearance.cluster.base import PlannedComponent
from clearance.cluster.component import Cluster
from clearance.cluster.inputs import Inputs, as_run_error, concatenated, later
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding
from clearance.core.outputs import FindingRecord
from clearance.core.types import Json, KeyPath, follow
from clearance.planning.domain import load_domain
from clearance.stack.config import NAMESPACE, parse_stack
from clearance.stack.file import COPY_VARIABLE, Project, StackFile
from clearance.stack.slips import lost_config


def main() -> None:
    """Declare what the stack's config asks for."""
    with as_run_error(Inputs()):
        file = _stack_file()
    values = sdk.config_values()
    _declare(values, file, None, (), lost_config(file, values))


def run(
    values: Json,
    *,
    file: StackFile | None = None,
    project_dir: Path | None = None,
    secret_paths: Sequence[KeyPath] = (),
) -> None:
    """Declare what `values` asks for, which is by qualified key, such as `clearance:gcp`.

    The values at `secret_paths` are secret, as are those that `file` has as `secure:`.
    """
    _declare(values, file, project_dir, secret_paths, lost_config(file, values) if file else None)


def _declare(
    values: Json,
    file: StackFile | None,
    project_dir: Path | None,
    secret_paths: Sequence[KeyPath],
    doubt: Finding | None,
) -> None:
    """`doubt` says why this config may not be the stack's."""
    with as_run_error(Inputs()):
        config = parse_stack(values, file)
    sections = {f"{NAMESPACE}:{name}": value for name, value in config.raw.items()}
    for path in [*secret_paths, *(file.secure_paths() if file else ())]:
        _mark_secret(sections, path)

    cluster = Cluster(
        "cluster",
        waive=sections.get(f"{NAMESPACE}:waive", ()),
        project_dir=project_dir,
        **_keywords(sections.get(f"{NAMESPACE}:cluster", {})),
    )
    cluster.sections = {}
    findings = [cluster.findings]
    for domain in config.domains:
        component = load_domain(domain).component
        assert component, f"The domain {domain} is a section, so it needs a `component`."
        outputs = dict(component()(cluster, _keywords(sections[f"{NAMESPACE}:{domain}"])))
        findings.append(outputs.pop("findings"))
        for name, output in outputs.items():
            pulumi.export(name, output)
    pulumi.export("findings", concatenated([*findings, later(_declare_the_departed(cluster, doubt))]))


async def _declare_the_departed(cluster: Cluster, doubt: Finding | None) -> list[FindingRecord]:
    """A section that has left the config is declared without a plan, so that the removal rule decides."""
    slots, findings = (await (await cluster.session).admission).slots, []
    if slots and doubt:
        with as_run_error(Inputs()):
            raise ClearanceError(doubt)
    for slot in sorted(slots.keys() - cluster.members.keys()):
        kind, _, name = slot.partition("/")
        empty = load_domain(slots[slot]).without_a_plan()
        findings.append(PlannedComponent(kind, name, empty, cluster, (), None).findings)
    return await concatenated(findings).future() or []


def _stack_file() -> StackFile | None:
    """The engine says neither on which line a value stands nor which nested ones were `secure:`."""
    path = Path(os.path.relpath(Project.around(Path.cwd()).stack_path(pulumi.get_stack())))
    if copy := os.environ.get(COPY_VARIABLE):
        return StackFile.parse(Path(copy).read_bytes(), path)
    return StackFile.read(path) if path.is_file() else None


def _mark_secret(sections: Json, path: KeyPath) -> None:
    value = follow(sections, path)
    if len(path) > 1 and isinstance(value, str):
        follow(sections, path[:-1])[path[-1]] = pulumi.Output.secret(value)


def _keywords(section: Json) -> dict[str, Any]:
    return {to_snake(key): value for key, value in section.items() if value is not None}
