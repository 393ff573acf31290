"""The table of all that can be done. An operation checks its own role, wherever it is called from."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate

from passavant_registry.actors import Actor, Role
from passavant_registry.errors import Invalid
from passavant_registry.models import storable
from passavant_registry.registry import Registry

type Operation[**P, R] = Callable[Concatenate[Registry, Actor, P], R]


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # under API_PREFIX
    roles: tuple[Role, ...]  # any one of them will do


API_PREFIX = "/api/v1"
ROUTES: dict[Callable[..., Any], Route] = {}


def operation[**P, R](method: str, path: str, *roles: Role) -> Callable[[Operation[P, R]], Operation[P, R]]:
    """Parameters named in the path travel there, a `Form` is the body, and the others are the query."""

    def declare(function: Operation[P, R]) -> Operation[P, R]:
        @functools.wraps(function)
        def guarded(registry: Registry, actor: Actor, /, *args: P.args, **kwargs: P.kwargs) -> R:
            actor.require(*roles)
            if any(
                isinstance(value, str) and value != storable(value) for value in (*args, *kwargs.values())
            ):
                raise Invalid("a parameter holds a NUL character or is not valid Unicode")
            return function(registry, actor, *args, **kwargs)

        ROUTES[guarded] = Route(method, path, roles)
        return guarded

    return declare
