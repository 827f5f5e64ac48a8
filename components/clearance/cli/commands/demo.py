"""`clearance demo`."""

import click

from clearance.cli.commands.shared import interrupt_on_termination, plugin_option


@click.command()
@plugin_option
def demo(plugin: str) -> None:
    """Show the whole job in a throwaway sandbox."""
    from clearance.sandbox.demo import run_demo

    interrupt_on_termination()
    run_demo(offline_plugin=plugin == "offline")
