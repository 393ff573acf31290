"""The grid, one of its cells, and the draft that changing a cell makes."""

from typing import Annotated, Literal

from pydantic import Field
from starlette.responses import Response

from passavant_registry.access import policies
from passavant_registry.access.policies import PolicyDraft, rules_of
from passavant_registry.errors import NotFound
from passavant_registry.models import Form, Position, Text
from passavant_registry.ui import drafts
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit
from passavant_registry.workbench.exceptions import FindingPath
from passavant_registry.workbench.standing import show_standing

PAGE_SIZE = 25


class Selection(Form):
    caller: Text = ""
    q: Text = ""
    page: Annotated[int, Field(ge=1, le=100_000)] = 1


class Start(Form):
    version: Position | None = None


class CellAddress(Form):
    caller: Text = ""
    agent: Text
    data_class: Text


class CellChange(Form):
    wanted: Literal["disclose", "tokenize", "mask", "redact", "refuse"]
    path: FindingPath = ""


@action("/policy", policies.publish_policy, back=None)
@page("/policy", show_standing)
def grid(visit: Visit) -> Response:
    from passavant_policies.workbench.grid import row_of  # loads Cedar

    standing, draft = visit(show_standing), drafts.carried(visit)
    chosen = visit.form(Selection, page=visit.query(Selection).page) if draft else visit.query(Selection)
    caller, rules = standing.caller(chosen.caller), rules_of(standing.under(draft))
    found = [each for each in standing.agents if each.active and chosen.q.lower() in each.name]
    agents = [each.party() for each in found[(chosen.page - 1) * PAGE_SIZE :][:PAGE_SIZE]]
    others = standing.others_than(chosen.caller)
    today = [row_of(rules_of(standing.under()), caller, agent, others) for agent in agents]
    return visit.render(
        "policy/grid",
        standing=standing,
        draft=draft,
        chosen=chosen,
        classes=rules.class_names,
        rows=[row_of(rules, caller, agent, others) for agent in agents] if draft else today,
        today={(row.agent.name, cell.data_class): cell for row in today for cell in row.cells},
        more=len(found) > chosen.page * PAGE_SIZE,
    )


@action("/policy/cell", policies.publish_policy, back=None)
@page("/policy/cell", show_standing)
def cell(visit: Visit) -> Response:
    from passavant_policies.workbench.grid import row_of

    standing, draft, address = visit(show_standing), drafts.carried(visit), visit.query(CellAddress)
    rules = rules_of(standing.under(draft))
    parties = standing.caller(address.caller), standing.agent(address.agent)
    row = row_of(rules, *parties, standing.others_than(address.caller))
    shown = next((each for each in row.cells if each.data_class == address.data_class), None)
    if not shown:
        raise NotFound(f"there is no class {address.data_class}")
    names = {name for each in (shown, *shown.elsewhere) for name in each.rules}
    texts = [rule.statement.text for rule in rules.program.rules if rule.name in names]
    context = {"address": address, "row": row, "cell": shown, "texts": texts}
    return visit.render("policy/cell", standing=standing, draft=draft, **context)


@action("/policy/cell/draft", policies.publish_policy, back=cell)
def draft_cell(visit: Visit) -> Response:
    from passavant_policies.rules import Action
    from passavant_policies.workbench.drafting import Wish, with_wish

    standing, address, change = visit(show_standing), visit.query(CellAddress), visit.form(CellChange)
    draft = drafts.carried(visit) or standing.policy.draft()
    caller = standing.caller(address.caller) if address.caller else None
    wish = Wish(caller, standing.agent(address.agent), address.data_class, Action(change.wanted), change.path)
    cedar = with_wish(draft.policy(), wish, standing.others_than(address.caller))
    return _editor(visit, draft.model_copy(update={"cedar": cedar}))


@action("/policy/draft", policies.publish_policy, back=None)
@page("/policy/draft", policies.publish_policy)
def edit(visit: Visit) -> Response:
    return _editor(visit, _in_hand(visit))


@action("/policy/draft/pack", policies.publish_policy, back=edit)
def add_pack(visit: Visit) -> Response:
    from passavant_policies.workbench.cases import DOCUMENT_BREAK
    from passavant_policies.workbench.packs import read_pack

    draft, pack = _in_hand(visit), read_pack(visit.field("pack"))
    cedar = f"{draft.cedar.rstrip()}\n\n{pack.cedar}".lstrip("\n")
    cases = DOCUMENT_BREAK.join(filter(None, (draft.cases.rstrip(), pack.cases)))
    return _editor(visit, draft.model_copy(update={"cedar": cedar, "cases": cases}))


@action("/policy/draft/replay", policies.publish_policy, back=edit)
def replay_draft(visit: Visit) -> Response:
    return _editor(visit, _in_hand(visit), replaying=True)


@action("/policy/draft/publish", policies.publish_policy, back=edit)
def publish(visit: Visit) -> Response:
    version = visit(policies.publish_policy, _in_hand(visit))
    state = "is in force" if version.published else "waits for a second person"
    return visit.done(f"/policy/versions/{version.version}", f"Version {version.version} {state}.")


def _in_hand(visit: Visit) -> PolicyDraft:
    if draft := drafts.carried(visit):
        return draft
    current = visit(policies.current_policy)
    start = visit.query(Start).version
    copied = current if start is None else visit(policies.show_policy, start)
    return copied.draft().model_copy(update={"base": current.version})


def _editor(visit: Visit, draft: PolicyDraft, *, replaying: bool = False) -> Response:
    from passavant_policies.workbench.packs import pack_names

    standing = visit(show_standing)
    checks = drafts.check(draft, standing)
    return drafts.render(
        visit,
        "policy/draft",
        drafts.Replay(visit, draft) if replaying and not checks.error else None,
        standing=standing,
        # Once shown against the version now in force, it undoes nothing unawares.
        draft=draft.model_copy(update={"base": standing.policy.version}),
        overtaken=draft.base != standing.policy.version,
        checks=checks,
        differences=policies.differences(standing.policy, draft),
        packs=[name for name in pack_names() if name != "default"],
    )
