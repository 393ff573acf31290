"""Which calls a search, an export, a bundle or a legal hold is about."""

from dataclasses import dataclass

from passavant_audit.entries import Act, Intent, Outcome


@dataclass(frozen=True)
class Selection:
    """An empty field admits everything."""

    since: float | None = None
    before: float | None = None
    caller: str = ""
    agent: str = ""
    task: str = ""
    context: str = ""
    trace: str = ""
    data_class: str = ""
    verdict: str = ""

    def admits(self, intent: Intent, outcome: Outcome | None) -> bool:
        """A call counts at its intent's time. A new task's ids are only in its outcome."""
        later = outcome or intent
        return (
            self.covers(intent.time)
            and self.caller in ("", intent.caller)
            and self.agent in ("", intent.agent)
            and self.verdict in ("", intent.verdict)
            and self.trace in ("", intent.trace_id)
            and self.task in ("", intent.task_id, later.task_id)
            and self.context in ("", intent.context_id, later.context_id)
            and (not self.data_class or any(found.data_class == self.data_class for found in intent.findings))
        )

    def admits_act(self, act: Act) -> bool:
        about_calls = self.task or self.context or self.trace or self.data_class or self.verdict
        named = self.caller in ("", act.subject) and self.agent in ("", act.subject)
        return self.covers(act.time) and named and not about_calls

    def covers(self, time: float) -> bool:
        return (self.since is None or self.since <= time) and (self.before is None or time < self.before)


EVERYTHING = Selection()
