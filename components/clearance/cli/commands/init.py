"""`clearance init`."""

from pathlib import Path

import click

from clearance.cli.commands.shared import FOLDER


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
def init(folder: Path) -> None:
    """Write a new project that uses the installed package."""
    from clearance.cli.init import write_project

    click.echo(write_project(folder))
