"""The commands for CI and for standing agents, and their arguments. Each imports what it needs when it runs."""

import typer

from metaorch.cli.arguments import Run

app = typer.Typer()


@app.command()
def report(run: Run = None) -> None:
    """Print a run as Markdown, for the body of a pull request."""
    from metaorch.cli import looking

    looking.markdown(run)
