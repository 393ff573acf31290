"""The table of pages. Each names the operation that it stands for, and takes that operation's roles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

type Handler = Callable[..., Response]  # takes a Visit, and the path's parameters by name


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    operation: Callable[..., Any] | None  # None for the pages by which one signs in
    handler: Handler
    back: Handler | None = None  # shows the form again if the handler is refused


PAGES: list[Page] = []


def page(path: str, operation: Callable[..., Any] | None) -> Callable[[Handler], Handler]:
    return _declare("GET", path, operation, None)


def action(
    path: str, operation: Callable[..., Any] | None, *, back: Handler | None
) -> Callable[[Handler], Handler]:
    return _declare("POST", path, operation, back)


def _declare(
    method: str, path: str, operation: Callable[..., Any] | None, back: Handler | None
) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        PAGES.append(Page(method, path, operation, handler, back))
        return handler

    return declare
