"""What each agent may see, class by class."""

from typing import NamedTuple

from passavant_policies.decide import Ground, decide
from passavant_policies.findings import Finding
from passavant_policies.rules import Action, Rules
from passavant_policies.snapshot import Party
from passavant_policies.statements import RUNGS, Meaning
from passavant_protocol.dialects import Operation

TEXT_PATH = "message.parts[].text"
_MOST_PATHS = 8  # tried for one cell


class Cell(NamedTuple):
    """What becomes of a value of one class, at one path of a message."""

    data_class: str
    path: str
    action: Action
    rules: tuple[str, ...]
    held: bool  # only once a person has released the call
    elsewhere: tuple["Cell", ...] = ()  # at paths that rules name, where the answer is another


class Row(NamedTuple):
    agent: Party
    call: str  # "allowed", "held" or "refused", for a message with nothing in it
    rules: tuple[str, ...]
    cells: list[Cell]


def row_of(rules: Rules, caller: Party, agent: Party, path: str = TEXT_PATH) -> Row:
    bare = decide((), caller, agent, rules, Operation.SEND)
    call = "refused" if bare.objection else "held" if bare.held else "allowed"
    by_path = [
        rule.meaning
        for rung in RUNGS
        for group in rules.program.groups(caller.name, rung, agent.name)
        for rule in group.by_cedar_id.values()
        if "path" in rule.meaning.reads
    ]
    cells = []
    for data_class in rules.class_names:
        cell = cell_of(rules, caller, agent, data_class, path)
        concerned = (each for each in by_path if data_class in (each.words_for("class") or [data_class]))
        named = list(dict.fromkeys(path for meaning in concerned for path in paths_of(meaning)))
        others = (cell_of(rules, caller, agent, data_class, other) for other in named[:_MOST_PATHS])
        differing = (other for other in others if (other.action, other.held) != (cell.action, cell.held))
        cells.append(cell._replace(elsewhere=tuple(differing)))
    return Row(agent, call, bare.rules, cells)


def cell_of(rules: Rules, caller: Party, agent: Party, data_class: str, path: str = TEXT_PATH) -> Cell:
    decision = decide([Finding(data_class, path)], caller, agent, rules, Operation.SEND)
    if not decision.rulings or (decision.objection and decision.objection.ground is Ground.CALL_FORBIDDEN):
        return Cell(data_class, path, Action.REFUSE, decision.rules, False)
    [ruling] = decision.rulings
    return Cell(data_class, path, ruling.action, ruling.rules, decision.held)


def paths_of(meaning: Meaning) -> list[str]:
    """A path for each that a rule names. A wildcard stands for itself, which it matches."""
    patterns = ("*".join(texts) for attribute, texts in meaning.patterns if attribute == "path")
    return [*meaning.words_for("path"), *patterns]
