"""Policy, callers and passthrough hosts."""

from starlette.responses import Response

from passavant_registry.access import callers, hosts, policies
from passavant_registry.errors import NotFound
from passavant_registry.models import Form, Position, Reasoned
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit


class Version(Form):
    version: Position | None = None


@page("/policy", policies.current_policy)
def policy(visit: Visit) -> Response:
    from passavant_policies.cedar import DEFAULT_PACK  # loads Cedar

    current, versions = visit(policies.current_policy), visit(policies.list_policies)
    wanted = visit.query(Version).version or current.version
    shown = next((each for each in (current, *versions) if each.version == wanted), None)
    if not shown:
        raise NotFound(f"version {wanted} is not among the latest {len(versions)}")
    return visit.render("policy", shown=shown, current=current, versions=versions, default_pack=DEFAULT_PACK)


@action("/policy/approve", policies.approve_policy, back=policy)
def approve_policy(visit: Visit) -> Response:
    approved = visit(policies.approve_policy, visit.query(Version).version or 0)
    return visit.done("/policy", f"Version {approved.version} is in force.")


@page("/callers", callers.list_callers)
def list_callers(visit: Visit, made: callers.NewCaller | None = None) -> Response:
    return visit.render("callers", callers=visit(callers.list_callers), made=made)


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
    return visit.render("hosts", hosts=visit(hosts.list_hosts), address=address)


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
