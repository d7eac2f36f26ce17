"""The commands about what is learned, and their arguments. Each imports what it needs when it runs."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def feedback(text: str, run: Annotated[str | None, typer.Option(help="Default: the latest.")] = None) -> None:
    """Steer a running run, or give a finished one more to do."""
    from metaorch.cli import steering

    steering.feedback(text, run)
