"""The playground. What is pasted is judged and shown back, and goes nowhere else."""

from typing import TYPE_CHECKING

import msgspec
from starlette.responses import Response

from passavant_registry.access.policies import rules_of
from passavant_registry.actors import Role
from passavant_registry.errors import Invalid
from passavant_registry.ui import drafts
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit
from passavant_registry.workbench.standing import show_standing

if TYPE_CHECKING:
    from passavant_policies.workbench.explain import Explanation

_SHOWN_CHARACTERS = 20_000  # of the whole message, which may hold a file


@page("/policy/playground", show_standing)
def playground(visit: Visit, explanation: "Explanation | None" = None) -> Response:
    crossing = msgspec.json.format(msgspec.json.encode(explanation.crossing)).decode() if explanation else ""
    return visit.render(
        "policy/playground",
        standing=visit(show_standing),
        draft=drafts.carried(visit),
        explanation=explanation,
        crossing=crossing[:_SHOWN_CHARACTERS] + "…" * (len(crossing) > _SHOWN_CHARACTERS),
    )


@action("/policy/playground", show_standing, back=playground, files=1)
def try_message(visit: Visit) -> Response:
    from passavant_policies.workbench.explain import Trial, explain, params_of  # loads the detectors

    standing, draft = visit(show_standing), drafts.carried(visit)
    if draft:
        visit.actor.require(Role.POLICY_EDITOR)
    policy = rules_of(standing.under(draft)).policy
    if "message" not in visit.typed:  # come from the editor
        return playground(visit)
    message = visit.field("message").replace("\r\n", "\n")
    filename, file = visit.upload("file") or ("", None)
    if not message.strip() and file is None:
        raise Invalid("paste a message, or choose a file")
    parties = standing.caller(visit.field("caller")), standing.agent(visit.field("agent"))
    trial = Trial(*parties, params_of(message, file, filename), bool(visit.field("reply")))
    return playground(visit, explain(policy, trial))
