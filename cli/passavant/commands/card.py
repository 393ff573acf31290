"""Checking an agent card without registering it."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
group = typer.Typer(help="Check agent cards.", no_args_is_help=True)
app.add_typer(group, name="card")


@group.command()
def verify(
    card: Annotated[typer.FileBinaryRead, typer.Argument(help="The card's file, or - for standard input.")],
    jwks: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The public keys to trust.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Check a card's signature, and list what it leaves out."""
    import msgspec

    from passavant_protocol.cards import MAX_CARD_BYTES, CardError, Result, read_keys, verify_card

    try:
        with jwks.open("rb") as file:
            keys = read_keys(file.read(MAX_CARD_BYTES + 1))
    except CardError as error:
        raise typer.BadParameter(str(error), param_hint="--jwks") from None
    verification = verify_card(card.read(MAX_CARD_BYTES + 1), keys)
    if as_json:
        print(json.dumps(msgspec.to_builtins(verification)))
    else:
        print(f"{verification.result}: {verification.reason}")
        for path in verification.uncovered:
            print(f"  not signed: {path}")
    raise typer.Exit(1 if verification.result is Result.FAIL else 0)
