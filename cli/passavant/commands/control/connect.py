"""One way to call the registry's operations, wherever it is."""

import os
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from passavant.home import Home
from passavant_protocol.errors import PassavantError

if TYPE_CHECKING:
    from passavant_registry.operations import Operation
    from passavant_registry.registry import Registry

TOKEN_VARIABLE = "PASSAVANT_API_TOKEN"

UrlOption = Annotated[
    str | None,
    typer.Option(
        "--url", metavar="URL", help=f"Act on the registry there, with the token in {TOKEN_VARIABLE}."
    ),
]


class Control(Protocol):
    def __call__[**P, R](self, operation: "Operation[P, R]", /, *args: P.args, **kwargs: P.kwargs) -> R: ...


def open_registry(home: Home) -> "Registry":
    from passavant.settings import from_env
    from passavant_registry.registry import Registry
    from passavant_registry.settings import RegistrySettings

    return Registry(home.registry, from_env(RegistrySettings))


def connect(url: str | None) -> Control:
    if url is not None:
        from passavant_registry.api.client import Client

        if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
            raise PassavantError(f"--url needs an API token in {TOKEN_VARIABLE}")
        return Client(url, token)

    from passavant_registry.actors import OWNER

    registry = open_registry(Home.locate())

    def as_owner[**P, R](operation: "Operation[P, R]", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return operation(registry, OWNER, *args, **kwargs)

    return as_owner
