"""Agents as people and programs read them. Text from a card is the partner's: show it only as text."""

import time
from datetime import datetime
from typing import Literal, Self

from pydantic import model_validator

from passavant_registry.agents.forms import Terms
from passavant_registry.agents.lifecycle import Status
from passavant_registry.models import View

type Risk = Literal["high", "medium", "low"]


class AgentSummary(View):
    name: str
    status: Status
    status_reason: str
    pending: int | None  # the number of the revision that waits for a decision
    until: datetime | None
    changed: datetime
    title: str
    description: str
    provider: str
    version: str
    url: str
    zone: str
    owner: str
    signed: bool
    published: bool
    monitored_until: datetime | None  # while set, payloads cross unchanged
    card_digest: str
    labels: list[str]
    skills: list[str]
    tags: list[str]

    @model_validator(mode="after")
    def _lapse(self) -> Self:
        # Gateways watch the date themselves, whether or not scheduled work has run since.
        if self.status == Status.APPROVED and self.until and self.until.timestamp() <= time.time():
            self.status = Status.EXPIRED
        if self.monitored_until and self.monitored_until.timestamp() <= time.time():
            self.monitored_until = None
        return self


class AgentPage(View):
    items: list[AgentSummary]
    total: int


class EndpointView(View):
    url: str
    binding: str
    version: str
    tenant: str


class SkillView(View):
    id: str
    name: str
    description: str
    tags: list[str]
    examples: list[str]


class SchemeView(View):
    name: str
    kind: str
    summary: str
    urls: list[str]


class ExtensionView(View):
    uri: str
    description: str
    required: bool


class SignatureView(View):
    result: str  # "verify", or "partial" if it leaves something out
    uncovered: list[str]
    key_id: str
    key_thumbprint: str
    algorithm: str


class CardView(View):
    name: str
    description: str
    version: str
    provider: str
    provider_url: str
    documentation_url: str
    protocol_versions: list[str]
    skills: list[SkillView]
    schemes: list[SchemeView]
    capabilities: list[str]
    extensions: list[ExtensionView]
    digest: str
    verification: SignatureView | None


class Caution(View):
    """Something that a reviewer should look at twice."""

    code: str
    risk: Risk
    message: str


class Difference(View):
    path: str
    before: str | None  # JSON; None if the field was not there
    after: str | None
    risk: Risk


class RevisionSummary(View):
    number: int
    digest: str  # of card and terms together: send it back with the approval
    drifted: bool  # found by fetching the card again
    requested_by: str
    requested: datetime
    decision: str
    decided_by: str
    decided: datetime | None
    reason: str


class RevisionView(RevisionSummary):
    terms: Terms
    card: CardView
    card_json: str
    card_url: str
    card_file: str
    issuer: str
    endpoints: list[EndpointView]  # those that will be called
    slot: str  # the one header, parameter or cookie that passes unread
    warnings: list[Caution]


class AgentView(AgentSummary):
    fetched: datetime | None
    fetch_error: str
    distrusted: bool  # the card that it serves now was refused, for the reason in fetch_error
    review: RevisionView  # what a decision would be about: the pending revision, or else the last one
    differences: list[Difference]  # from the approved revision to the pending one
    revisions: list[RevisionSummary]  # newest first


class Receiving(View):
    data_class: str
    action: str  # the most that it could get
    rules: list[str]
    only: str = ""  # such as "after a review"


class Exposure(View):
    """What today's policy would let one caller send to an agent."""

    caller: str
    may_call: bool
    rules: list[str]
    classes: list[Receiving]
