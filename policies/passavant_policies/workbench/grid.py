"""What each agent may see, class by class."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from passavant_policies.decide import Decision, Ground, decide
from passavant_policies.findings import Finding
from passavant_policies.rules import Action, Rules, reveals_more
from passavant_policies.snapshot import Party
from passavant_policies.statements import Meaning
from passavant_protocol.dialects import Operation

TEXT_PATH = "message.parts[].text"
_MOST_PATHS = 8  # tried for one cell


class Cell(NamedTuple):
    """What becomes of a value of one class, at one path of a message."""

    caller: str
    data_class: str
    path: str
    action: Action
    rules: tuple[str, ...]
    held: bool  # only once a person has released the call
    elsewhere: tuple["Cell", ...] = ()  # other answers: at paths that rules name, or from other callers

    def unlike(self, usual: "Cell") -> str:
        """Such as "from broker at message.parts[].data.income"."""
        sender = f"from {self.caller} " * (self.caller != usual.caller)
        return (sender + f"at {self.path}" * (self.path != usual.path)).strip()


class Row(NamedTuple):
    agent: Party
    call: str  # "allowed", "held" or "refused", for a message with nothing in it
    rules: tuple[str, ...]
    cells: list[Cell]


def row_of(rules: Rules, caller: Party, agent: Party, others: Sequence[Party] = ()) -> Row:
    """A row that stands for `others` as well shows where they get another answer."""
    bare = _bare(rules, caller, agent)
    call = "refused" if bare.objection else "held" if bare.held else "allowed"
    meanings = _concerning(rules, agent)
    by_path = [meaning for meaning in meanings if "path" in meaning.reads]
    senders = [each for each in _unlike(caller, others, meanings) if not _bare(rules, each, agent).objection]
    cells = []
    for data_class in rules.class_names:
        cell = cell_of(rules, caller, agent, data_class)
        paths = _paths_to_try(by_path, data_class)
        tried = (cell_of(rules, sender, agent, data_class, path) for sender in senders for path in paths)
        differing = (other for other in tried if (other.action, other.held) != (cell.action, cell.held))
        cells.append(cell._replace(elsewhere=tuple(differing)))
    return Row(agent, call, bare.rules, cells)


def cell_of(rules: Rules, caller: Party, agent: Party, data_class: str, path: str = TEXT_PATH) -> Cell:
    decision = decide([Finding(data_class, path)], caller, agent, rules, Operation.SEND)
    if not decision.rulings or (decision.objection and decision.objection.ground is Ground.CALL_FORBIDDEN):
        return Cell(caller.name, data_class, path, Action.REFUSE, decision.rules, False)
    [ruling] = decision.rulings
    return Cell(caller.name, data_class, path, ruling.action, ruling.rules, decision.held)


def most_open(rules: Rules, caller: Party, agent: Party, data_class: str) -> Cell:
    """The most that the agent could get of a class, at any path or after a review, if it could be called."""
    best = Cell(
        caller.name, data_class, TEXT_PATH, *rules.ladder(caller, agent, data_class, TEXT_PATH)[:2], False
    )
    for reviewed, path in product((False, True), _paths_to_try(_concerning(rules, agent), data_class)):
        action, by, _ = rules.ladder(caller, agent, data_class, path, reviewed)
        if reveals_more(best.action, action):
            best = Cell(caller.name, data_class, path, action, by, reviewed)
    return best


def paths_of(meaning: Meaning) -> list[str]:
    """A path for each that a rule names. A wildcard stands for itself, which it matches."""
    patterns = ("*".join(texts) for attribute, texts in meaning.patterns if attribute == "path")
    return [*meaning.words_for("path"), *patterns]


def _concerning(rules: Rules, agent: Party) -> list[Meaning]:
    return [rule.meaning for rule in rules.program.rules if rule.meaning.resource in (None, agent.name)]


def _paths_to_try(meanings: Sequence[Meaning], data_class: str) -> list[str]:
    concerned = (each for each in meanings if data_class in (each.words_for("class") or [data_class]))
    named = (path for meaning in concerned for path in paths_of(meaning))
    return list(dict.fromkeys([TEXT_PATH, *named]))[: 1 + _MOST_PATHS]


def _bare(rules: Rules, caller: Party, agent: Party) -> Decision:
    return decide((), caller, agent, rules, Operation.SEND)


def _unlike(first: Party, others: Sequence[Party], meanings: Sequence[Meaning]) -> list[Party]:
    """One caller of each kind that these rules can tell apart."""
    words = {word for meaning in meanings for word in meaning.words}
    by_pattern = any(attribute == "name" for meaning in meanings for attribute, _ in meaning.patterns)
    kinds: dict[tuple[str, ...], Party] = {}
    for party in (first, *others):
        name = party.name if by_pattern or ("name", party.name) in words else ""
        kinds.setdefault((name, *(label for label in party.labels if ("labels", label) in words)), party)
    return list(kinds.values())
