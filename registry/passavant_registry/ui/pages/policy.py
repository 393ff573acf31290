"""The policy in force, and the versions that wait."""

from starlette.responses import Response

from passavant_registry.access import policies
from passavant_registry.errors import NotFound
from passavant_registry.models import Form, Position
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
