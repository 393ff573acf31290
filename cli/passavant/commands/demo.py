"""`passavant demo`."""

import io
import sys
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Leave it running, to explore the UI.")] = False,
) -> None:
    """Watch a mortgage broker consult other agents through passavant, in a scratch home."""
    from rich.console import Console

    from passavant.demo import run

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    run(Console(), keep=keep)
