"""Calls as the gateways recorded them: the latest, a task's, and their sums."""

import time
from collections import defaultdict
from datetime import datetime
from typing import Annotated

import msgspec
from pydantic import Field
from sqlmodel import Session, col, func, select
from sqlmodel.sql.expression import Select

from passavant_audit.leaves import decode
from passavant_registry.actors import EVERY_ROLE, Actor, Role
from passavant_registry.errors import NotFound
from passavant_registry.models import View
from passavant_registry.operations import operation
from passavant_registry.registry import Registry
from passavant_registry.store.tables import CrossingRow, FlowRow, LogRow, TallyRow
from passavant_registry.traffic.blocks import LeafReader
from passavant_registry.traffic.index import DAY, HOUR, task_key

READERS = (Role.AUDITOR, Role.APPROVER, Role.POLICY_EDITOR)
MAX_CROSSINGS = 1_000
MAX_FLOWS = 200


class FindingView(View):
    data_class: str
    path: str
    action: str
    rules: list[str]
    count: int


class OutcomeView(View):
    ending: str
    status: int
    error_code: int | None
    task_id: str
    context_id: str
    state: str
    events: int
    gateway_ms: float
    first_byte_ms: float
    total_ms: float


class Crossing(View):
    entry: str  # LOG:INDEX of its intent
    gateway: str
    time: datetime
    door: str
    caller: str
    agent: str
    returning: str  # "reply" or "push" if the agent sent and the caller received
    destination: str
    verdict: str
    reason: str
    method: str
    operation: str
    binding: str
    protocol_version: str
    tenant: str
    task_id: str
    context_id: str
    trace_id: str
    card_digest: str
    card_version: str
    policy_version: int | None
    rules: list[str]
    findings: list[FindingView]
    dropped_headers: list[str]
    outcome: OutcomeView | None


class Hour(View):
    start: datetime
    allowed: int = 0
    redacted: int = 0
    uninspected: int = 0
    refused: int = 0
    held: int = 0
    monitored: int = 0


class Flow(View):
    agent: str  # the receiver
    data_class: str
    action: str
    count: int


class Overview(View):
    hours: list[Hour]  # oldest first, empty ones included
    flows: list[Flow]  # the largest, over the UTC days that those hours touch


@operation("GET", "/traffic", *READERS)
def list_traffic(
    registry: Registry,
    actor: Actor,
    agent: str = "",
    caller: str = "",
    verdict: str = "",
    before: Annotated[float | None, Field(ge=0, lt=1e11, description="Unix time")] = None,
    limit: Annotated[int, Field(ge=1, le=MAX_CROSSINGS)] = 50,
) -> list[Crossing]:
    """Calls, newest first, about a second after they were made."""
    latest = _crossings().order_by(col(CrossingRow.time).desc()).limit(limit)
    for column, wanted in (
        (CrossingRow.agent, agent),
        (CrossingRow.caller, caller),
        (CrossingRow.verdict, verdict),
    ):
        if wanted:
            latest = latest.where(column == wanted)
    if before is not None:
        latest = latest.where(CrossingRow.time < before)
    with registry.database.read() as session:
        return _read(session, latest)


@operation("GET", "/timeline", *READERS)
def task_timeline(registry: Registry, actor: Actor, task: str) -> list[Crossing]:
    """Every call about one task, oldest first, whichever gateway carried it."""
    keyed = _crossings().where(CrossingRow.task == (task_key(task) or -1))
    with registry.database.read() as session:
        found = _read(session, keyed.order_by(col(CrossingRow.time).desc()).limit(MAX_CROSSINGS))
    if timeline := [crossing for crossing in reversed(found) if crossing.task_id == task]:
        return timeline
    raise NotFound("no recorded call names this task")


@operation("GET", "/overview", *EVERY_ROLE)
def overview(
    registry: Registry, actor: Actor, hours: Annotated[int, Field(ge=1, le=24 * 31)] = 24
) -> Overview:
    """Calls by hour and verdict, and which classes of data went to which agent."""
    first = int(time.time() // HOUR) - hours + 1
    key = col(FlowRow.agent), col(FlowRow.data_class), col(FlowRow.action)
    total = func.sum(FlowRow.count).label("count")
    flows = select(*key, total).where(FlowRow.day >= first * HOUR // DAY).group_by(*key)
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    with registry.database.read() as session:
        for tally in session.exec(select(TallyRow).where(TallyRow.hour >= first)):
            counts[tally.hour][tally.verdict] = tally.count
        largest = session.connection().execute(flows.order_by(total.desc(), *key).limit(MAX_FLOWS))
        return Overview(
            hours=[
                Hour.model_validate({**counts[h], "start": h * HOUR}) for h in range(first, first + hours)
            ],
            flows=[Flow.model_validate(row._asdict()) for row in largest],
        )


def _crossings() -> Select[CrossingRow, str, str]:
    return select(CrossingRow, LogRow.name, LogRow.gateway).join(LogRow, col(LogRow.id) == CrossingRow.log)


def _read(session: Session, statement: Select[CrossingRow, str, str]) -> list[Crossing]:
    reader, crossings = LeafReader(session), []
    for row, log, gateway in session.exec(statement).all():
        fields = msgspec.structs.asdict(decode(reader.leaf(row.log, row.intent)))
        outcome = None if row.outcome is None else decode(reader.leaf(row.log, row.outcome))
        for field in ("task_id", "context_id"):
            fields[field] = fields[field] or getattr(outcome, field, "")
        fields |= {"entry": f"{log}:{row.intent}", "gateway": gateway, "time": row.time, "outcome": outcome}
        crossings.append(Crossing.model_validate(fields))
    return crossings
