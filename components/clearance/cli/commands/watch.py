"""`clearance watch`."""

import click


@click.command()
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
