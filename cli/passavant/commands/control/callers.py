"""`passavant caller`: the tokens by which a shared gateway knows who calls."""

import typer

from passavant.commands.control.agents import Zone
from passavant.commands.control.connect import UrlOption, connect
from passavant.commands.control.options import AsJson, Labels, Until, form
from passavant.commands.control.output import note, print_json, print_listing

app = typer.Typer(help="Tokens by which a gateway knows its callers.", no_args_is_help=True)


@app.command()
def add(
    name: str,
    zone: Zone = Zone.LOCAL,
    labels: Labels = None,
    until: Until = None,
    as_json: AsJson = False,
    url: UrlOption = None,
) -> None:
    """Print a new caller's token. It is shown this once."""
    from passavant_registry.access.callers import CallerRequest, add_caller

    caller = connect(url)(
        add_caller, form(CallerRequest, name=name, zone=zone.value, labels=labels, until=until)
    )
    if as_json:
        print_json(caller)
    else:
        print(caller.token)
        note(f'Keep this token: it is not shown again. Policy knows its holder as Agent::"{name}".')


@app.command()
def revoke(name: str, url: UrlOption = None) -> None:
    """Stop accepting its token."""
    from passavant_registry.access.callers import revoke_caller

    connect(url)(revoke_caller, name)
    print(f"{name}: revoked")


@app.command("list")
def list_(as_json: AsJson = False, url: UrlOption = None) -> None:
    """List callers."""
    from passavant_registry.access.callers import list_callers

    columns = ("name", "zone", "labels", "until", "revoked")
    print_listing(
        connect(url)(list_callers), columns, as_json, "No callers. Add one with: passavant caller add NAME"
    )
