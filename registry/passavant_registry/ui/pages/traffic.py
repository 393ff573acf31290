"""Live traffic, a task's timeline, and the log of acts."""

from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from passavant_registry import history
from passavant_registry.errors import NotFound
from passavant_registry.models import Form, Position, Text
from passavant_registry.traffic import crossings
from passavant_registry.ui.paging import PAGE_SIZE
from passavant_registry.ui.routing import page
from passavant_registry.ui.visit import Visit


class Filters(Form):
    agent: Text = ""
    caller: Text = ""
    verdict: Text = ""
    before: Annotated[float, Field(ge=0, lt=1e11)] | None = None


class Task(Form):
    task: Text = ""


class Place(Form):
    before: Position = 0


@page("/traffic", crossings.list_traffic)
def traffic(visit: Visit) -> Response:
    filters = dict(visit.query(Filters))
    calls = visit(crossings.list_traffic, **filters, limit=PAGE_SIZE)
    return visit.render("traffic", calls=calls, filters=filters, more=len(calls) == PAGE_SIZE)


@page("/traffic/timeline", crossings.task_timeline)
def timeline(visit: Visit) -> Response:
    task, calls = visit.query(Task).task, []
    try:
        calls = visit(crossings.task_timeline, task)
    except NotFound:
        visit.status = NotFound.status if task else 200
    return visit.render("timeline", task=task, calls=calls)


@page("/log", history.list_acts)
def log(visit: Visit) -> Response:
    before = visit.query(Place).before
    return visit.render("log", acts=visit(history.list_acts, before, PAGE_SIZE), before=before)
