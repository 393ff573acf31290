"""Reviewing held messages."""

import re
from base64 import b64decode
from collections.abc import Callable
from urllib.parse import quote

from starlette.responses import Response

from passavant_registry.errors import NotFound
from passavant_registry.holds import review
from passavant_registry.models import Reasoned
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.templating import url
from passavant_registry.ui.visit import Visit

_MOST_MARKED = 1_000  # different values: each is looked for at every place in the text


@page("/holds", review.list_holds)
def list_holds(visit: Visit) -> Response:
    return visit.render("holds", waiting=visit(review.list_holds), decided=visit(review.list_holds, True, 50))


@page("/holds/{hold}", review.show_hold)
def show_hold(visit: Visit, hold: str) -> Response:
    held = visit(review.show_hold, hold)
    return visit.render("hold", hold=held, cut=_cutter(held.message.values if held.message else []))


@page("/holds/{hold}/parts/{number}", review.show_hold)
def download(visit: Visit, hold: str, number: str) -> Response:
    message = visit(review.show_hold, hold).message
    for each, part in enumerate(message.parts if message else (), 1):
        if str(each) == number and part.kind == "file":
            # Never under its stated type: a browser would run what a caller sent as a page.
            name = quote(re.sub(r"[^\w.-]", "_", part.name)[-100:] or f"part-{each}", safe="")
            headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
            return Response(b64decode(part.content), headers=headers, media_type="application/octet-stream")
    raise NotFound("no waiting message has that file")


@action("/holds/{hold}/release", review.release_hold, back=show_hold)
def release(visit: Visit, hold: str) -> Response:
    held = visit(review.release_hold, hold, visit.form(review.Release))
    return visit.done(url("holds"), f"Released. Its gateway now sends it to {held.agent}.")


@action("/holds/{hold}/reject", review.reject_hold, back=show_hold)
def reject(visit: Visit, hold: str) -> Response:
    visit(review.reject_hold, hold, visit.form(Reasoned))
    return visit.done(url("holds"), "Rejected. The message is destroyed, and its caller is told.")


def _cutter(values: list[str]) -> Callable[[str], list[str]]:
    """Cuts a text so that every second piece is one of the values."""
    longest_first = sorted(filter(None, values), key=len, reverse=True)[:_MOST_MARKED]
    return re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})").split
