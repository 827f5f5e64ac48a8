"""`clearance init`."""

from pathlib import Path

import click

from clearance.cli.commands.inventory import namespace_option
from clearance.cli.commands.shared import FOLDER


@click.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--from-cluster", is_flag=True, help="Write a stack that manages what the cluster has.")
@click.option("--context", metavar="NAME", help="The kubeconfig context to read. Default: the current one.")
@namespace_option
def init(folder: Path, from_cluster: bool, context: str | None, namespaces: tuple[str, ...]) -> None:
    """Write a new project that uses the installed package.

    With --from-cluster it only reads the cluster. A secret that the stack cannot refer to is encrypted with
    PULUMI_CONFIG_PASSPHRASE, or else its credential is left out.
    """
    if (context or namespaces) and not from_cluster:
        raise click.UsageError("--context and --namespace go with --from-cluster.")
    from clearance.cli import init as command

    if from_cluster:
        click.echo(command.write_project_from_cluster(folder, context, namespaces))
    else:
        click.echo(command.write_project(folder))
