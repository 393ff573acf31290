"""A draft lives in the page's form, so the server keeps nothing until it is proposed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from starlette.responses import Response, StreamingResponse

from passavant_protocol.errors import PassavantError
from passavant_registry.access.policies import PolicyDraft
from passavant_registry.ui.templating import TEMPLATES
from passavant_registry.ui.visit import Visit
from passavant_registry.workbench.replay import DEFAULT_DAYS, ReplayStep, plan_replay, replay_stretch
from passavant_registry.workbench.report import Report
from passavant_registry.workbench.standing import Standing

if TYPE_CHECKING:
    from passavant_policies.workbench.cases import Result
    from passavant_policies.workbench.lint import Doubt

_LINES_AROUND = 2


class Checks(NamedTuple):
    error: str
    excerpt: list[tuple[int, str, bool]]  # the lines around a faulty one, numbered, and whether each is it
    doubts: "list[Doubt]"
    results: "list[Result]"

    @property
    def passed(self) -> bool:
        return not (self.error or any(result.failures for result in self.results))


class Replay:
    """Iterating it does the work, and gives the share that is done."""

    days = DEFAULT_DAYS

    def __init__(self, visit: Visit, draft: PolicyDraft) -> None:
        self._visit, self._draft, self._plan = visit, draft, visit(plan_replay)
        self.report, self.error = Report(), ""

    def __iter__(self) -> Iterator[float]:
        parts = []
        try:
            for done, stretch in enumerate(self._plan):
                yield done / len(self._plan)
                parts.append(self._visit(replay_stretch, ReplayStep(draft=self._draft, stretch=stretch)))
        except PassavantError as error:
            self.error = str(error)
        self.report = Report.total(parts)


def carried(visit: Visit) -> PolicyDraft | None:
    """The texts are taken as typed: stripping them would shift line numbers, and YAML's indentation."""
    if "base" not in visit.typed:
        return None
    texts = {part: visit.field(part).replace("\r\n", "\n") for part in ("cedar", "classes", "cases")}
    return visit.form(PolicyDraft, defaults=bool(visit.field("defaults")), **texts)


def check(draft: PolicyDraft, standing: Standing) -> Checks:
    from passavant_policies.rules import rules_for  # loads Cedar and the detectors
    from passavant_policies.statements import PolicyError
    from passavant_policies.workbench.cases import run_cases
    from passavant_policies.workbench.lint import lint

    try:
        doubts = lint(rules_for(draft.policy()), standing.parties)
        return Checks("", [], doubts, run_cases(draft.policy(), draft.cases))
    except PolicyError as error:
        lines = enumerate(draft.cedar.split("\n"), 1)
        near = [(n, text, n == error.line) for n, text in lines if abs(n - error.line) <= _LINES_AROUND]
        return Checks(f"Rules, {error}", near, [], [])
    except PassavantError as error:
        return Checks(str(error), [], [], [])


def render(visit: Visit, template: str, replay: Replay | None, **context: object) -> Response:
    """With a replay, the page is sent as it is made, so that its progress bar moves without any script."""
    if not replay:
        return visit.render(template, replay=None, **context)
    parts = TEMPLATES.get_template(f"{template}.html").generate(
        visit=visit, notice="", replay=replay, **context
    )
    return StreamingResponse(_to_each_bar(parts), media_type="text/html")


def _to_each_bar(parts: Iterator[str]) -> Iterator[bytes]:
    gathered = []
    for part in parts:
        gathered.append(part)
        if "</progress>" in part:
            yield "".join(gathered).encode(errors="replace")
            gathered.clear()
    yield "".join(gathered).encode(errors="replace")
