"""`clearance schema`."""

import click


@click.command()
def schema() -> None:
    """Print the JSON Schema of stack files, for editors."""
    from clearance.stack.schema import schema_text

    click.echo(schema_text(), nl=False)
