"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import signal
import sys
from pathlib import Path
from typing import Any, Literal, TextIO

import click

from clearance.core.errors import ClearanceError

_FOLDER = click.Path(file_okay=False, path_type=Path)
_sandbox_dir = click.option(
    "--dir", "folder", type=_FOLDER, help="Where the sandbox keeps its files. Default: the user's cache."
)
_plugin = click.option(
    "--plugin",
    type=click.Choice(["offline", "official"], case_sensitive=False),
    default="offline",
    envvar="CLEARANCE_PLUGIN",
    show_default=True,
    help="The Kubernetes provider plugin: the sandbox's stand-in, or the one that Pulumi downloads.",
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClearanceError as failure:
            click.echo(failure, err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="pulumi-clearance")
def main() -> None:
    """Catch a broken credential before it lands, and never lose a working one."""


@main.command()
@click.argument(
    "files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option(
    "--stack",
    "-s",
    help="A stack of the project in this folder, with its secrets if Pulumi can decrypt them.",
)
@click.option("--offline", is_flag=True, help="Open no connection. What needs one is skipped.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "junit", "sarif"], case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option(
    "--fail-on",
    type=click.Choice(["error", "warning", "skipped"], case_sensitive=False),
    default="error",
    show_default=True,
    help="The mildest severity that fails the check.",
)
@click.option(
    "--ignore", metavar="CHECK", multiple=True, help="Leave out the findings with this check id. Repeatable."
)
@click.option("--host", "hosts", multiple=True, help="A name that a certificate given as a file must cover.")
@click.option(
    "--trust",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="A PEM file of roots to trust beside the public ones. A stack file has its own `trust`.",
)
def check(
    files: tuple[Path, ...],
    stack: str | None,
    offline: bool,
    style: str,
    fail_on: str,
    ignore: tuple[str, ...],
    hosts: tuple[str, ...],
    trust: tuple[str, ...],
) -> None:
    """Run the checks, without the engine and without any write.

    A FILE is a stack file, manifests, or a PEM certificate or key, and - is standard input. With no FILE and
    no --stack, it checks the ingress certificates of the current kubeconfig context.

    Exit status: 0 passed, 1 failed, 2 wrong usage.
    """
    from clearance.cli import check as command

    audit = command.run(files, stack, hosts=hosts, trust=trust, offline=offline)
    audit = command.ignoring(audit, ignore)
    click.echo(command.render(audit, style, fail_on))
    sys.exit(int(command.fails(audit, fail_on)))


@main.command()
@_plugin
def demo(plugin: str) -> None:
    """Show the whole job in a throwaway sandbox."""
    from clearance.sandbox.demo import run_demo

    _interrupt_on_termination()
    run_demo(offline_plugin=plugin == "offline")


@main.command()
@click.argument("folder", metavar="DIR", type=_FOLDER)
def init(folder: Path) -> None:
    """Write a new project that uses the installed package."""
    from clearance.cli.init import write_project

    click.echo(write_project(folder))


@main.command()
def schema() -> None:
    """Print the JSON Schema of stack files, for editors."""
    from clearance.stack.schema import schema_text

    click.echo(schema_text(), nl=False)


@main.command()
@click.argument("operation", type=click.Choice(["preview", "up"]))
@click.argument("patterns", metavar="[STACK]...", nargs=-1)
@click.option(
    "--canary", "canaries", metavar="STACK", multiple=True, help="Run this first; stop if it fails."
)
@click.option("--refresh", is_flag=True, help="Read every resource back first, cloud resources too.")
@click.option("--expect-no-changes", is_flag=True, help="Write nothing, and exit 3 if anything would change.")
@click.option(
    "--parallel", "-p", type=click.IntRange(min=1), default=4, show_default=True, help="Stacks at once."
)
@click.option("--create", is_flag=True, help="Add to the backend the stacks that have only a stack file.")
@click.option(
    "--summary",
    type=click.File("a", encoding="utf-8", lazy=False),
    help="Append a Markdown summary to this file.",
)
def fleet(
    operation: Literal["preview", "up"],
    patterns: tuple[str, ...],
    canaries: tuple[str, ...],
    refresh: bool,
    expect_no_changes: bool,
    parallel: int,
    create: bool,
    summary: TextIO | None,
) -> None:
    """Preview or update many stacks of the project in this folder.

    A STACK is a name or a glob. Default: every stack in the backend.

    Exit status: 0 succeeded, 1 a stack failed, 2 wrong usage, 3 unexpected changes, 130 interrupted.
    """
    from clearance.cli import fleet as command

    _interrupt_on_termination()
    stacks = command.open_stacks(patterns, canaries, create=create)
    operation = "preview" if expect_no_changes else operation
    run = command.run(stacks, operation, canaries=canaries, refresh=refresh, parallel=parallel)
    if summary:
        summary.write(run.markdown())
    click.echo(run.text())
    sys.exit(run.exit_status(expect_no_changes=expect_no_changes))


@main.command()
@click.argument("stack")
@click.option(
    "--interval",
    type=click.IntRange(1, 10**6),
    default=3600,
    show_default=True,
    help="Seconds between runs at most.",
)
@click.option(
    "--debounce",
    type=click.IntRange(0, 600),
    default=2,
    show_default=True,
    help="Seconds of quiet before a run.",
)
def watch(stack: str, interval: int, debounce: int) -> None:
    """Refresh and update a stack whenever an object that it reads or writes changes."""
    from clearance.cli.watch import watch_stack

    watch_stack(stack, interval=interval, debounce=debounce)


@main.group()
def sandbox() -> None:
    """A real Kubernetes control plane on loopback, without Docker or a cloud account."""


@sandbox.command("up")
@_sandbox_dir
@click.option("--empty", is_flag=True, help="No CRDs and no demo objects.")
@_plugin
def sandbox_up(folder: Path | None, empty: bool, plugin: str) -> None:
    """Start a sandbox, and return."""
    from clearance.sandbox.sandbox import Sandbox

    _interrupt_on_termination()
    box = Sandbox(folder)
    box.up(crds=not empty, demo_objects=not empty, offline_plugin=plugin == "offline")
    click.echo(box.greeting())


@sandbox.command("exec", context_settings={"allow_interspersed_args": False})
@_sandbox_dir
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def sandbox_exec(folder: Path | None, command: tuple[str, ...]) -> None:
    """Run COMMAND with the sandbox's pulumi, kubectl, kubeconfig, backend and passphrase."""
    from clearance.sandbox.sandbox import Sandbox

    Sandbox(folder).become(command)


@sandbox.command("down")
@_sandbox_dir
def sandbox_down(folder: Path | None) -> None:
    """Stop a sandbox, and delete its cluster and its stacks' state."""
    from clearance.sandbox.sandbox import Sandbox

    click.echo("The sandbox is down." if Sandbox(folder).down() else "No sandbox is there.")


def _interrupt_on_termination() -> None:
    """So that clean-up runs as it does for Ctrl-C."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(number, signal.default_int_handler)
