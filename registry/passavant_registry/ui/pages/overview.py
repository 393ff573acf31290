"""The overview and the inbox."""

from typing import Literal

from starlette.responses import Response

from passavant_registry import inbox
from passavant_registry.agents.catalogue import search_catalogue
from passavant_registry.fleet.gateways import list_gateways
from passavant_registry.models import Form
from passavant_registry.traffic import crossings
from passavant_registry.ui import charts
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit

# For each period: its words, its hours, and the hours in one bar.
PERIODS = {"day": ("24 hours", 24, 1), "week": ("7 days", 7 * 24, 6), "month": ("30 days", 30 * 24, 24)}


class Period(Form):
    period: Literal["day", "week", "month"] = "day"


@page("/", crossings.overview)
def overview(visit: Visit) -> Response:
    period = visit.query(Period).period
    _, hours, hours_in_bar = PERIODS[period]
    traffic = visit(crossings.overview, hours)
    return visit.render(
        "overview",
        inbox=visit.inbox,
        approved=visit(search_catalogue, limit=1).total,
        gateways=visit(list_gateways).gateways,
        period=period,
        periods=PERIODS,
        chart=charts.chart(traffic.hours, hours_in_bar),
        flows=charts.flows_by_agent(traffic.flows),
    )


@page("/inbox", inbox.show_inbox)
def show_inbox(visit: Visit) -> Response:
    return visit.render("inbox", inbox=visit.inbox)


@action("/inbox/dismiss", inbox.dismiss_destination, back=show_inbox)
def dismiss(visit: Visit) -> Response:
    visit(inbox.dismiss_destination, visit.form(inbox.Dismissal))
    return visit.done("/inbox", "Dismissed. It comes back if it is tried again.")
