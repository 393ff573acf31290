"""`passavant policy`: the workbench."""

import typer

from passavant.commands.policy import checks, exceptions, previews, versions
from passavant.commands.policy.sources import read_policy

__all__ = ["app", "read_policy"]

_group = typer.Typer(help="What may be called, and what may cross.", no_args_is_help=True)
for _family in (checks, previews, versions, exceptions):
    _group.add_typer(_family.app)

app = typer.Typer()
app.add_typer(_group, name="policy")
