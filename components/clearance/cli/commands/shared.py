"""What several commands have in common."""

import signal
from pathlib import Path

import click

FOLDER = click.Path(file_okay=False, path_type=Path)
plugin_option = click.option(
    "--plugin",
    type=click.Choice(["offline", "official"], case_sensitive=False),
    default="offline",
    envvar="CLEARANCE_PLUGIN",
    show_default=True,
    help="The Kubernetes provider plugin: the sandbox's stand-in, or the one that Pulumi downloads.",
)


def interrupt_on_termination() -> None:
    """So that clean-up runs as it does for Ctrl-C."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(number, signal.default_int_handler)
