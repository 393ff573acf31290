"""Policy versions: their history, a second person's decision, and the way back."""

from starlette.responses import Response

from passavant_registry.access import policies
from passavant_registry.models import Form, Position, Reasoned
from passavant_registry.ui import drafts
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit
from passavant_registry.workbench.replay import plan_replay
from passavant_registry.workbench.standing import show_standing

VERSIONS_LISTED = 100


class Numbered(Form):
    number: Position

    @classmethod
    def of(cls, text: str) -> int:
        return cls.parse({"number": text}).number


@page("/policy/versions", policies.list_policies)
def history(visit: Visit) -> Response:
    return visit.render("policy/versions", versions=visit(policies.list_policies, VERSIONS_LISTED))


@page("/policy/versions/{number}", policies.show_policy)
def version(visit: Visit, number: str, *, replaying: bool = False) -> Response:
    from passavant_policies.cedar import DEFAULT_PACK  # loads Cedar

    shown, standing = visit(policies.show_policy, Numbered.of(number)), visit(show_standing)
    return drafts.render(
        visit,
        "policy/version",
        drafts.Replay(visit, shown.draft()) if replaying else None,
        shown=shown,
        differences=policies.differences(visit(policies.show_policy, shown.base), shown),
        checks=drafts.check(shown.draft(), standing) if shown.status == "waiting" else None,
        default_pack=DEFAULT_PACK,
    )


@page("/policy/versions/{number}/replay", plan_replay)
def replay_version(visit: Visit, number: str) -> Response:
    return version(visit, number, replaying=True)


@action("/policy/versions/{number}/approve", policies.approve_policy, back=version)
def approve(visit: Visit, number: str) -> Response:
    approved = visit(policies.approve_policy, Numbered.of(number))
    return visit.done(f"/policy/versions/{approved.version}", f"Version {approved.version} is in force.")


@action("/policy/versions/{number}/reject", policies.reject_policy, back=version)
def reject(visit: Visit, number: str) -> Response:
    rejected = visit(policies.reject_policy, Numbered.of(number), visit.form(Reasoned))
    return visit.done("/policy/versions", f"Version {rejected.version} is rejected.")


@action("/policy/versions/{number}/restore", policies.roll_back_policy, back=version)
def restore(visit: Visit, number: str) -> Response:
    made = visit(policies.roll_back_policy, visit.form(policies.Rollback, version=Numbered.of(number)))
    state = "is in force" if made.published else "waits for a second person"
    told = f"Version {made.version}, which restores version {made.restores}, {state}."
    return visit.done(f"/policy/versions/{made.version}", told)
