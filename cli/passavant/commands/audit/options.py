"""The options that choose calls. Times are UTC unless they say."""

from collections.abc import Callable
from functools import update_wrapper
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from passavant.commands.audit.reach import as_logged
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


type Chosen = dict[str, str | None]

_SCOPE = {
    "since": Since,
    "before": Before,
    "caller": Name,
    "agent": Name,
    "task": Id,
    "context": Id,
    "trace": Id,
    "data_class": Class,
    "verdict": Verdict,
}


def choosing_calls(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command those options, in place of its first parameter, which gets their values."""

    def with_scope(**given: Any) -> None:
        scope = {name: given.pop(name) for name in _SCOPE}
        for name in ("task", "context"):
            if scope[name] and given["url"] is None:
                scope[name] = as_logged(scope[name])
        command(scope, **given)

    _, *own = signature(command).parameters.values()
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in _SCOPE.items()
    ]
    update_wrapper(with_scope, command)
    with_scope.__dict__["__signature__"] = Signature([*own, *added])
    return with_scope


def pins_of(keys: list[str] | None) -> list["Pin"]:
    from passavant_audit.checkpoints import Verifier
    from passavant_audit.sources import Pin

    try:
        return [Pin(each.name, each.vkey, held_by="--key") for each in map(Verifier.parse, keys or ())]
    except PassavantError as error:
        raise typer.BadParameter(str(error), param_hint="--key") from None
