"""`passavant audit`: verify, question, export and erase, whether or not a gateway is running."""

import typer

from passavant.commands.audit import answers, exporting, keeping, verifying
from passavant.commands.audit.reach import home_logs

__all__ = ["app", "home_logs"]

app = typer.Typer()
group = typer.Typer(
    help="Verify, search and export the audit logs, and erase a person's data.", no_args_is_help=True
)
app.add_typer(group, name="audit")
for part in (verifying, answers, exporting, keeping):
    group.add_typer(part.app)
