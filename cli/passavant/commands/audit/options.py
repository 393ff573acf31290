"""The options that choose calls. Times are UTC unless they say."""

from typing import TYPE_CHECKING, Annotated

import typer

from passavant_protocol.errors import PassavantError

if TYPE_CHECKING:
    from passavant_audit.sources import Pin

_PANEL = "Which calls"

Since = Annotated[
    str | None,
    typer.Option(
        metavar="WHEN",
        help="From 2031-06-30 or 2031-06-30T17:00 on. UTC unless it says.",
        rich_help_panel=_PANEL,
    ),
]
Before = Annotated[
    str | None, typer.Option(metavar="WHEN", help="Up to, and not including.", rich_help_panel=_PANEL)
]
Name = Annotated[str | None, typer.Option(metavar="NAME", rich_help_panel=_PANEL)]
Id = Annotated[str | None, typer.Option(metavar="ID", rich_help_panel=_PANEL)]
Class = Annotated[
    str | None,
    typer.Option("--class", metavar="CLASS", help="Found in it, such as IBAN.", rich_help_panel=_PANEL),
]
Verdict = Annotated[
    str | None,
    typer.Option(
        metavar="WORD",
        help="allowed, redacted, refused, held, monitored or uninspected.",
        rich_help_panel=_PANEL,
    ),
]
Keys = Annotated[
    list[str] | None,
    typer.Option(
        "--key", metavar="VKEY", help="A log's key, got separately. The registry's vouches for all logs."
    ),
]
Limit = Annotated[int, typer.Option(min=1, max=1_000, help="How many to list, the newest.")]


def scope_in(context: typer.Context) -> dict[str, object]:
    """The values of those of these options that the command has."""
    names = ("since", "before", "caller", "agent", "task", "context", "trace", "data_class", "verdict")
    return {name: context.params.get(name) for name in names}


def pins_of(keys: list[str] | None) -> list["Pin"]:
    from passavant_audit.checkpoints import Verifier
    from passavant_audit.sources import Pin

    try:
        return [Pin(each.name, each.vkey, held_by="--key") for each in map(Verifier.parse, keys or ())]
    except PassavantError as error:
        raise typer.BadParameter(str(error), param_hint="--key") from None
