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
    back: Handler | None  # shows the form again if the handler is refused
    files: int  # how many may be uploaded


PAGES: list[Page] = []


def page(path: str, operation: Callable[..., Any] | None) -> Callable[[Handler], Handler]:
    return _declare("GET", path, operation)


def action(
    path: str, operation: Callable[..., Any] | None, *, back: Handler | None, files: int = 0
) -> Callable[[Handler], Handler]:
    return _declare("POST", path, operation, back, files)


def _declare(
    method: str, path: str, operation: Callable[..., Any] | None, back: Handler | None = None, files: int = 0
) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        PAGES.append(Page(method, path, operation, handler, back, files))
        return handler

    return declare
