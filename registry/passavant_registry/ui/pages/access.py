"""Callers and passthrough hosts."""

from starlette.responses import Response

from passavant_registry.access import callers, hosts
from passavant_registry.models import Reasoned
from passavant_registry.ui.paging import Paging
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit


@page("/callers", callers.list_callers)
def list_callers(visit: Visit, made: callers.NewCaller | None = None) -> Response:
    return visit.render("callers", callers=visit.query(Paging).of(visit(callers.list_callers)), made=made)


@action("/callers", callers.add_caller, back=list_callers)
def add_caller(visit: Visit) -> Response:
    return list_callers(visit, visit(callers.add_caller, visit.form(callers.CallerRequest)))


@action("/callers/revoke", callers.revoke_caller, back=list_callers)
def revoke_caller(visit: Visit) -> Response:
    caller = visit(callers.revoke_caller, visit.field("which"))
    return visit.done("/callers", f"Gateways no longer accept the token of {caller.name}.")


@page("/hosts", hosts.list_hosts)
def list_hosts(visit: Visit) -> Response:
    address = visit.request.query_params.get("address", "")
    return visit.render("hosts", hosts=visit.query(Paging).of(visit(hosts.list_hosts)), address=address)


@action("/hosts", hosts.request_host, back=list_hosts)
def request_host(visit: Visit) -> Response:
    host = visit(hosts.request_host, visit.form(hosts.HostRequest))
    return visit.done("/hosts", f"Your request for {host.address} is in the inbox.")


@action("/hosts/approve", hosts.approve_host, back=list_hosts)
def approve_host(visit: Visit) -> Response:
    approval = visit.form(hosts.HostApproval, allow_private=visit.field("shown_private") == "True")
    host = visit(hosts.approve_host, visit.field("which"), approval)
    return visit.done("/hosts", f"Approved. Callers that policy names can reach {host.address}.")


@action("/hosts/revoke", hosts.revoke_host, back=list_hosts)
def revoke_host(visit: Visit) -> Response:
    host = visit(hosts.revoke_host, visit.field("which"), visit.form(Reasoned))
    return visit.done("/hosts", f"Gateways refuse connections to {host.address}.")
