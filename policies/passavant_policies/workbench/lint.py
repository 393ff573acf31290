"""Rules that are valid, and still don't do what their author meant."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from passavant_policies.cedar import Group, Rule
from passavant_policies.rules import LADDER, UNSAFE, Action, Rules, ask
from passavant_policies.snapshot import ANONYMOUS, Party, Zone
from passavant_policies.statements import RUNGS, Meaning, quoted, suggestion
from passavant_policies.workbench.grid import TEXT_PATH, paths_of

_MOST_EXAMPLES = 500  # tried for one rule and class
_MOST_SUGGESTIONS = 50  # each compares a name with all others
# How people write paths elsewhere, each with what it is here.
_PATH_HABITS = (
    (re.compile(r"^(?:\$\.)?(?:params\.)?"), ""),
    (re.compile(r"(?<=\bmessage\.parts)(?:\.\d+|\.\*)?(?=\.)"), "[]"),
    (re.compile(r"\[\*\]"), "[]"),
)


class Doubt(NamedTuple):
    line: int  # 0 if it is about the whole policy
    problem: str


class _Overruled(NamedTuple):
    by: tuple[str, ...]
    why: str


type _Example = tuple[Party, Party, str, str, bool]  # the arguments of Rules.ladder


def lint(rules: Rules, known: Sequence[Party] | None) -> list[Doubt]:
    """`known` is every registered agent, caller and host, or None if they can't be had."""
    parties = {party.name: party for party in (*(known or ()), ANONYMOUS)}
    doubts = [] if known is None else list(_strangers(rules, [*known, ANONYMOUS]))
    for rule in rules.program.own:
        on_ladder = rule.meaning.permits and set(RUNGS).intersection(rule.meaning.actions)
        if on_ladder and (problem := _without_effect(rules, rule, parties)):
            doubts.append(Doubt(rule.statement.line, problem))
        elif on_ladder and _awaits_no_review(rules, rule, parties):
            problem = (
                "nothing is held for this permit: forbid the call, or the class, unless context.reviewed"
            )
            doubts.append(Doubt(rule.statement.line, problem))
        elif _never_applies(rules, rule):
            doubts.append(Doubt(rule.statement.line, "a value has one class, so this never applies: use ||"))
        doubts += _strange_paths(rule)
    if not any(rule.meaning.permits and "call" in rule.meaning.actions for rule in rules.program.rules):
        doubts.append(Doubt(0, 'no rule permits Action::"call", so every call is refused'))
    return sorted(doubts)


def _strangers(rules: Rules, parties: Sequence[Party]) -> Iterator[Doubt]:
    labels = {label for party in parties for label in party.labels}
    all_names, told = {party.name for party in parties}, 0
    for rule in rules.program.own:
        named = rule.meaning.words_for("labels")
        names = rule.meaning.words_for("name")
        unknown = [(name, "is named", all_names) for name in names if name not in all_names]
        # A list of labels, such as countries, may well hold some that nobody has yet.
        if labels.isdisjoint(named):
            unknown += [(label, "has the label", labels) for label in named[:1]]
        for word, relation, choices in unknown:
            told += 1
            hint = suggestion(word, choices) if told <= _MOST_SUGGESTIONS else ""
            yield Doubt(
                rule.statement.line_of(word), f"no agent, caller or host {relation} {quoted(word)}{hint}"
            )


def _strange_paths(rule: Rule) -> Iterator[Doubt]:
    for written in rule.meaning.words_for("path"):
        meant = written
        for habit, ours in _PATH_HABITS:
            meant = habit.sub(ours, meant)
        if meant != written:
            problem = f"no finding has the path {quoted(written)}: did you mean {quoted(meant)}?"
            yield Doubt(rule.statement.line_of(written), problem)


def _never_applies(rules: Rules, rule: Rule) -> bool:
    """Told only of a rule about several classes and little else, so that every case can be tried."""
    meaning = rule.meaning
    plain = meaning.reads <= {"class", "zone", "principal"} and all(
        name in (meaning.principal, meaning.resource) for name in meaning.words_for("name")
    )
    if not plain or len(meaning.words_for("class")) < 2:
        return False
    alone = [Group([rule])]
    return not any(
        ask(alone, sender, action, receiver, {"class": data_class, "path": path, "reviewed": reviewed}).rules
        for sender, receiver, data_class, path, reviewed in _examples(rules, meaning, {}, rules.class_names)
        for action in meaning.actions
        if action in RUNGS
    )


def _without_effect(rules: Rules, rule: Rule, parties: dict[str, Party]) -> str:
    """Found by example: in every case that the permit covers, something else decides."""
    named = rule.meaning.words_for("class")
    for classes in [[name] for name in named] or [list(rules.class_names)]:
        if overruled := _overruled(rules, rule, _examples(rules, rule.meaning, parties, classes)):
            # The rules that won may have gaps of their own, so their words make more examples.
            meanings = [rule.meaning, *(r.meaning for r in rules.program.rules if r.name in overruled.by)]
            together = rule.meaning._replace(
                reads=frozenset(read for meaning in meanings for read in meaning.reads),
                words=tuple(word for meaning in meanings for word in meaning.words),
                patterns=tuple(pattern for meaning in meanings for pattern in meaning.patterns),
            )
            if _overruled(rules, rule, _examples(rules, together, parties, classes)):
                return (
                    f"this permit never takes effect{f' for {classes[0]}' if named else ''}: {overruled.why}"
                )
    return ""


def _awaits_no_review(rules: Rules, rule: Rule, parties: dict[str, Party]) -> bool:
    """A message that can pass with a placeholder does so, and no reviewer ever sees it."""
    if "reviewed" not in rule.meaning.reads:
        return False
    for other in (each.meaning for each in rules.program.rules):
        if "reviewed" in other.reads and (not other.permits or "call" in other.actions):
            return False
    alone, action, covered = [Group([rule])], next(a for a in rule.meaning.actions if a in RUNGS), False
    classes = rule.meaning.words_for("class") or list(rules.class_names)
    for sender, receiver, data_class, path, reviewed in islice(
        _examples(rules, rule.meaning, parties, classes), _MOST_EXAMPLES
    ):
        context = {"class": data_class, "path": path, "reviewed": reviewed}
        if ask(alone, sender, action, receiver, context).action is Action.ALLOW:
            if not reviewed or rules.ladder(sender, receiver, data_class, path).action is Action.REFUSE:
                return False
            covered = True
    return covered


def _overruled(rules: Rules, rule: Rule, examples: Iterator[_Example]) -> _Overruled | None:
    alone, first = [Group([rule])], None
    actions = [action for action in rule.meaning.actions if action in RUNGS]
    for example in islice(examples, _MOST_EXAMPLES):
        sender, receiver, data_class, path, reviewed = example
        context = {"class": data_class, "path": path, "reviewed": reviewed}
        if covered := [a for a in actions if ask(alone, sender, a, receiver, context).action is Action.ALLOW]:
            decided = rules.ladder(*example).action
            if (
                "disclose_unsafe" if decided is Action.DISCLOSE and data_class in UNSAFE else decided
            ) in covered:
                return None
            first = first or _why(rules, example, covered[0])
    return first


def _why(rules: Rules, example: _Example, action: str) -> _Overruled:
    sender, receiver, data_class, path, reviewed = example
    if action.startswith("disclose") and (action == "disclose_unsafe") != (data_class in UNSAFE):
        right = "disclose_unsafe" if data_class in UNSAFE else "disclose"
        return _Overruled((), f'{data_class} is opened by Action::"{right}"')
    rung = Action.DISCLOSE if action == "disclose_unsafe" else Action(action)
    won, by, _ = rules.ladder(*example)
    if won in LADDER[: LADDER.index(rung)]:
        return _Overruled(
            by, f'rule {", ".join(by)} permits {won}, a higher rung: forbid Action::"{won}" there'
        )
    by = rules.rung(sender, receiver, data_class, path, rung, reviewed).rules
    return _Overruled(by, f"rule {', '.join(by)} forbids it, and a forbid always wins")


def _examples(
    rules: Rules, meaning: Meaning, parties: dict[str, Party], classes: Sequence[str]
) -> Iterator[_Example]:
    senders = _candidates(meaning, meaning.principal, parties, "local")
    receivers = _candidates(meaning, meaning.resource, parties, "remote")
    paths = [*paths_of(meaning)[:4], TEXT_PATH]
    reviews = (False, True) if rules.reads_reviewed else (False,)
    # Conditions mostly test the receiver, so all of those are tried before a second sender.
    return product(senders, receivers, classes, paths, reviews)


def _candidates(meaning: Meaning, scope: str | None, parties: dict[str, Party], usual: Zone) -> list[Party]:
    """The one that the scope names, or else parties made from the words in the conditions."""
    if scope in parties:
        return [parties[scope]]
    others = [name for name in meaning.words_for("name") if name not in (meaning.principal, meaning.resource)]
    zones: tuple[Zone, ...] = (usual, "local" if usual == "remote" else "remote")
    labels = meaning.words_for("labels")
    made = product(
        [scope] if scope else [*others[:4], f"any {usual} agent"],
        zones[: 2 if "zone" in meaning.reads else 1],
        dict.fromkeys([tuple(labels), (), *((label,) for label in labels[:4])]),
        (True, False),
    )
    return list(dict.fromkeys(parties.get(fields[0]) or Party(*fields) for fields in made))
