"""A policy's own tests: messages, each with what must become of it."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from passavant_policies.rules import LADDER, Action, rules_for
from passavant_policies.snapshot import ANONYMOUS, Party, Policy, Zone
from passavant_policies.statements import quoted, suggestion
from passavant_policies.walk import Walk
from passavant_policies.workbench.explain import Explanation, Trial, explain, params_of
from passavant_policies.yaml_tree import Place, Tree, YamlError
from passavant_protocol.errors import PassavantError

VERDICTS = ("allowed", "redacted", "held", "refused")
NOT_FOUND = "none"
DOCUMENT_BREAK = "\n---\n"  # between the files that make up one version's cases

_FIELDS = ("name", "caller", "agent", "message", "reply", "expect", "findings", "shows", "hides")
_BREAK = re.compile(r"^---(?= *(?:#.*)?$)", re.MULTILINE)
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]*[a-z0-9])?")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_ALSO_WRITTEN = {"allow": "allowed", "redact": "redacted", "hold": "held", "refuse": "refused"}


class Case(NamedTuple):
    name: str
    where: str  # FILE:LINE
    trial: Trial
    expect: str
    findings: dict[str, str]  # for a class, the action taken on all of its values, or NOT_FOUND
    shows: list[str]  # texts that must cross
    hides: list[str]


class Result(NamedTuple):
    name: str
    where: str
    failures: list[str]


def run_cases(policy: Policy, text: str, source: str = "cases") -> list[Result]:
    """Raises YamlError for a case that can't be understood."""
    results = []
    for case in read_cases(text, source, rules_for(policy).class_names):
        try:
            failures = list(_failures(case, explain(policy, case.trial)))
        except PassavantError as error:
            failures = [f"the gateway would not take this message: {error}"]
        results.append(Result(case.name, case.where, failures))
    return results


def read_cases(text: str, source: str, class_names: Collection[str]) -> list[Case]:
    cases: list[Case] = []
    for tree in _documents(text, source):
        top, place = tree.value, ()
        if isinstance(top, dict):
            key = next((key for key in top if key.lower() == "cases"), None)
            if key is None or len(top) > 1:
                raise YamlError(tree.problem((), "expected `cases:` alone, with a list under it"))
            top, place = top[key], (key,)  # type: ignore[assignment]
        if not isinstance(top, list | None):
            raise YamlError(tree.problem(place, "expected a list of cases, each beginning with a dash"))
        reader = _Reader(tree, class_names)
        cases += (reader.case(item, (*place, number)) for number, item in enumerate(top or ()))
    return cases


def holds_cases(text: str, source: str) -> bool:
    """Whether this YAML is a file of cases, and not one of classes."""
    tops = [tree.value for tree in _documents(text, source)]
    return any(
        isinstance(top, list) or (isinstance(top, dict) and "cases" in map(str.lower, top)) for top in tops
    )


def _documents(text: str, source: str) -> Iterator[Tree]:
    line = 1
    for document in _BREAK.split(text):
        yield Tree(document, source, line)
        line += document.count("\n")


def _failures(case: Case, seen: Explanation) -> Iterator[str]:
    if seen.verdict != case.expect:
        actions = ", ".join(dict.fromkeys(f"{each.action} {each.data_class}" for each in seen.findings))
        yield f"expected {case.expect}, got {seen.verdict} ({seen.reason or actions or 'nothing was found'})"
    for data_class, wanted in case.findings.items():
        found = [each for each in seen.findings if each.data_class == data_class]
        if other := next((each for each in found if each.action != wanted), None):
            by = f", by rule {', '.join(other.rules)}" if other.rules else ""
            yield f"expected {wanted} for {data_class}, got {other.action} at {other.position}{by}"
        elif not found and wanted != NOT_FOUND:
            yield f"expected {wanted} for {data_class}, but none was found"
    sent, crossing = _texts(case.trial.params), _texts(seen.crossing)
    for text in case.shows:
        if text not in crossing:
            yield f"{quoted(text)} would not cross"
    for text in case.hides:
        if text not in sent:
            yield f"{quoted(text)} is not in the message, so hiding it proves nothing"
        elif text in crossing:
            yield f"{quoted(text)} would cross"


def _texts(tree: Any) -> str:
    walk = Walk()
    walk.add([tree])
    return "\n".join(piece.text for piece in walk.pieces)


class _Reader:
    def __init__(self, tree: Tree, class_names: Collection[str]) -> None:
        self._tree, self._class_names = tree, class_names

    def case(self, item: Any, place: Place) -> Case:
        fields = self._fields(item, place, _FIELDS)
        for needed in ("agent", "message", "expect"):
            if not fields.get(needed, (None,))[0]:
                raise self._error(place, f"a case needs `{needed}`")
        given = {name: fields.get(name, (None, place)) for name in _FIELDS}
        caller = self._party(*given["caller"], "local") if given["caller"][0] else ANONYMOUS
        agent = self._party(*given["agent"], "remote")
        trial = Trial(caller, agent, params_of(given["message"][0]), self._truth(*given["reply"]))
        findings = self._fields(*given["findings"], self._class_names)
        actions = (*LADDER, Action.REFUSE, NOT_FOUND)
        expect, at = given["expect"]
        return Case(
            " ".join(self._list(*given["name"])) or f"{caller.name} to {agent.name}",
            self._tree.where(place),
            trial,
            self._choice(_ALSO_WRITTEN.get(str(expect).lower(), expect), at, VERDICTS),
            {data_class: self._choice(*action, actions) for data_class, action in findings.items()},
            self._list(*given["shows"]),
            self._list(*given["hides"]),
        )

    def _party(self, value: Any, place: Place, zone: Zone) -> Party:
        if isinstance(value, str):
            return Party(self._name(value, place), zone)
        given = self._fields(value, place, ("name", "zone", "labels", "signed"))
        name, written_zone, labels, signed = (
            given.get(field, (None, place)) for field in ("name", "zone", "labels", "signed")
        )
        local = self._choice(written_zone[0] or zone, written_zone[1], ("local", "remote")) == "local"
        return Party(
            self._name(*name),
            "local" if local else "remote",
            tuple(self._list(*labels)),
            self._truth(*signed),
        )

    def _name(self, value: Any, place: Place) -> str:
        """A name that could never be registered would match no rule, and a case might pass for that."""
        if not (isinstance(value, str) and _NAME.fullmatch(name := value.strip().lower())):
            raise self._error(place, "expected a name of letters and digits, with - _ or . between them")
        return name

    def _fields(self, value: Any, place: Place, known: Collection[str]) -> dict[str, tuple[Any, Place]]:
        if not isinstance(value, dict | None):
            raise self._error(place, f"expected keys such as {', '.join(list(known)[:3])}")
        fields = {}
        for key, member in (value or {}).items():
            name = self._choice(key, (*place, key), known)
            if name in fields:
                raise self._error((*place, key), "is given twice")
            fields[name] = member, (*place, key)
        return fields

    def _choice(self, value: Any, place: Place, choices: Collection[str]) -> str:
        written = str(value).strip().lower()
        if choice := next((each for each in choices if each.lower() == written), None):
            return str(choice)
        raise self._error(place, f"unknown{suggestion(written, choices) or ': use ' + ', '.join(choices)}")

    def _truth(self, value: Any, place: Place) -> bool:
        return _TRUTH[self._choice(value or "false", place, _TRUTH)]

    def _list(self, value: Any, place: Place) -> list[str]:
        items = value if isinstance(value, list) else [value] if value else []
        if not all(isinstance(item, str) and item for item in items):
            raise self._error(place, "expected text: put it in quotes")
        return items

    def _error(self, place: Place, message: str) -> YamlError:
        key = f"{place[-1]}: " if isinstance(place[-1], str) else ""
        return YamlError(f"{self._tree.where(place)}: {key}{message}")
