"""The fleet."""

from starlette.responses import Response

from passavant_registry.fleet import gateways
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit


@page("/gateways", gateways.list_gateways)
def list_gateways(visit: Visit, made: gateways.Enrolment | None = None) -> Response:
    return visit.render("gateways", fleet=visit(gateways.list_gateways), made=made, own=gateways.OWN_GATEWAY)


@action("/gateways", gateways.add_gateway, back=list_gateways)
def add_gateway(visit: Visit) -> Response:
    return list_gateways(visit, visit(gateways.add_gateway, visit.form(gateways.GatewayRequest)))


@action("/gateways/revoke", gateways.revoke_gateway, back=list_gateways)
def revoke_gateway(visit: Visit) -> Response:
    visit(gateways.revoke_gateway, visit.field("which"))
    return visit.done(
        "/gateways", "Revoked. It gets no new snapshot, and refuses calls once its last expires."
    )
