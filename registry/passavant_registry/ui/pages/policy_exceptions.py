"""Exceptions, monitor mode, and what can be done about one finding."""

from starlette.responses import Response

from passavant_registry.models import Form, Reasoned, Text
from passavant_registry.ui.pages.policy_versions import Numbered
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit
from passavant_registry.workbench import exceptions
from passavant_registry.workbench.false_positives import FalsePositive, mark_false_positive
from passavant_registry.workbench.standing import ExceptionView


class Found(Form):
    agent: Text = ""
    caller: Text = ""
    data_class: Text = ""
    path: Text = ""


@page("/policy/exceptions", exceptions.list_exceptions)
def listing(visit: Visit) -> Response:
    return visit.render("policy/exceptions", exceptions=visit(exceptions.list_exceptions))


@page("/policy/finding", exceptions.request_exception)
def finding(visit: Visit) -> Response:
    return visit.render("policy/finding", found=visit.query(Found))


@page("/policy/monitor", exceptions.request_monitor)
def monitor(visit: Visit) -> Response:
    return visit.render("policy/monitor", found=visit.query(Found), most_days=exceptions.MAX_MONITOR_DAYS)


@action("/policy/finding", exceptions.request_exception, back=finding)
def request_exception(visit: Visit) -> Response:
    return _told(visit, visit(exceptions.request_exception, visit.form(exceptions.ExceptionRequest)))


@action("/policy/monitor", exceptions.request_monitor, back=monitor)
def request_monitor(visit: Visit) -> Response:
    return _told(visit, visit(exceptions.request_monitor, visit.form(exceptions.MonitorRequest)))


@action("/policy/finding/harmless", mark_false_positive, back=finding)
def mark_harmless(visit: Visit) -> Response:
    version = visit(mark_false_positive, visit.form(FalsePositive))
    state = "is in force" if version.published else "waits for a second person"
    return visit.done(f"/policy/versions/{version.version}", f"Version {version.version} {state}.")


@action("/policy/exceptions/approve", exceptions.approve_exception, back=listing)
def approve(visit: Visit) -> Response:
    return _told(visit, visit(exceptions.approve_exception, Numbered.of(visit.field("which"))))


@action("/policy/exceptions/end", exceptions.end_exception, back=listing)
def end(visit: Visit) -> Response:
    return _told(
        visit, visit(exceptions.end_exception, Numbered.of(visit.field("which")), visit.form(Reasoned))
    )


def _told(visit: Visit, exception: ExceptionView) -> Response:
    state = "waits for an approver" if exception.status == "waiting" else f"is {exception.status}"
    return visit.done("/policy/exceptions", f"Exception {exception.number} {state}: {exception.summary}.")
