"""Writing policy for someone who says only what they want to happen."""

from collections.abc import Sequence
from hashlib import sha256
from io import StringIO
from typing import NamedTuple

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import SingleQuotedScalarString

from passavant_policies.pieces import Piece
from passavant_policies.rules import LADDER, UNSAFE, Action, Rules, reveals_more, rules_for
from passavant_policies.snapshot import ANONYMOUS, Party, Policy
from passavant_policies.statements import quoted, suggestion
from passavant_policies.workbench.grid import TEXT_PATH, cell_of, row_of
from passavant_protocol.errors import PassavantError


class CannotDraft(PassavantError):
    pass


class Wish(NamedTuple):
    caller: Party | None  # None for every local caller
    agent: Party
    data_class: str
    action: Action
    path: str = ""  # empty for wherever it stands

    def permit(self, name: str) -> str:
        unsafe = self.action is Action.DISCLOSE and self.data_class in UNSAFE
        return self._rule(name, "permit", f'== Action::"{"disclose_unsafe" if unsafe else self.action}"')

    def forbid(self, name: str) -> str:
        """Closes the rungs above the one that is wanted."""
        if self.action is Action.REFUSE:
            return self._rule(name, "forbid", 'in Action::"cross"')
        above = ", ".join(f'Action::"{rung}"' for rung in LADDER[: LADDER.index(self.action)])
        return self._rule(name, "forbid", f"in [{above}]")

    def obstacle(self, rules: Rules) -> str:
        """Why it does not come true under these rules, or nothing if it does."""
        caller, path = self.caller or ANONYMOUS, self.path or TEXT_PATH
        if self.data_class not in rules.class_names:
            return (
                f"there is no class {quoted(self.data_class)}{suggestion(self.data_class, rules.class_names)}"
            )
        # A ruling names what refused it only if every rung was closed, so the rung itself is asked too.
        rung = rules.rung(caller, self.agent, self.data_class, path, self.action)
        if self.action is not Action.REFUSE and rung.action is Action.REFUSE and rung.rules:
            return f"rule {', '.join(rung.rules)} forbids it, and a forbid always wins: change that rule"
        if (ruling := rules.ladder(caller, self.agent, self.data_class, path)).action is self.action:
            return ""
        why = f"by rule {', '.join(ruling.rules)}" if ruling.rules else "since no rule permits more"
        return f"the answer would still be {ruling.action}, {why}"

    def _rule(self, name: str, effect: str, actions: str) -> str:
        principal = f"principal == Agent::{quoted(self.caller.name)}" if self.caller else "principal"
        conditions = [] if self.caller else ['principal.zone == "local"']
        conditions.append(f"context.class == {quoted(self.data_class)}")
        if self.path:
            conditions.append(f"context.path == {quoted(self.path)}")
        scope = f"{principal}, action {actions}, resource == Agent::{quoted(self.agent.name)}"
        return f"@id({quoted(name)})\n{effect} ({scope})\nwhen {{ {' && '.join(conditions)} }};\n"


def with_wish(policy: Policy, wish: Wish, local_callers: Sequence[Party] = ()) -> str:
    """The team's Cedar with the fewest rules that grant the wish, in place of the last ones for its cell."""
    name = f"grid/{wish.agent.name}/{wish.data_class}"
    if wish.caller:
        name += f"/from-{wish.caller.name}"
    if wish.path:
        name += f"/at-{sha256(wish.path.encode()).hexdigest()[:6]}"
    policy = msgspec.structs.replace(policy, exceptions=())  # they end, and the wish must outlast them
    rest = _without(rules_for(policy), {name, f"{name}/no-more"})
    permit = [] if wish.action is Action.REFUSE else [wish.permit(name)]
    forbid = [] if wish.action is Action.DISCLOSE else [wish.forbid(f"{name}/no-more")]
    # What is refused only for want of a permit would be opened by the next broad one.
    attempts = [forbid] if wish.action is Action.REFUSE else [[], permit, forbid, permit + forbid]
    for added in attempts:
        cedar = "\n".join(filter(None, [rest, *added]))
        rules = Rules(msgspec.structs.replace(policy, cedar=cedar))
        if not (obstacle := wish.obstacle(rules) or _leak(rules, wish, local_callers)):
            cell = cell_of(
                rules, wish.caller or ANONYMOUS, wish.agent, wish.data_class, wish.path or TEXT_PATH
            )
            if (wish.action, cell.action) == (Action.TOKENIZE, Action.REDACT):
                raise CannotDraft(f"{wish.data_class} can't be restored, so it has no token: choose redact")
            return cedar
    raise CannotDraft(obstacle)


def with_allowed(policy: Policy, text: str) -> str:
    """The team's classes, with this text as one that is never a finding. Comments and order are kept."""
    yaml, written = YAML(), StringIO()
    yaml.preserve_quotes = True
    yaml.indent(sequence=4, offset=2)
    tree = yaml.load(policy.classes)
    comments = "" if tree else policy.classes.strip()
    tree = tree or {}
    key = next((key for key in tree if key.lower() == "allowed"), "allowed")
    if not isinstance(tree.get(key), list):
        tree[key] = [] if tree.get(key) is None else [tree[key]]
    if text in tree[key]:
        raise CannotDraft("this text is among the allowed ones already")
    tree[key].append(SingleQuotedScalarString(text))
    yaml.dump(tree, written)
    classes = f"{comments}\n{written.getvalue()}".lstrip()
    if rules_for(Policy(classes=classes)).detector.scan([Piece(text)]):
        raise CannotDraft("this text would still be found: request an exception for its path instead")
    return classes


def _leak(rules: Rules, wish: Wish, local_callers: Sequence[Party]) -> str:
    """A wish for every caller, or every path, has not come true while one of them gets more."""
    senders = [wish.caller] if wish.caller else [ANONYMOUS, *local_callers]
    if wish.path:
        cells = [cell_of(rules, sender, wish.agent, wish.data_class, wish.path) for sender in senders]
    else:
        row = row_of(rules, senders[0], wish.agent, senders[1:])
        cells = [
            other for cell in row.cells if cell.data_class == wish.data_class for other in cell.elsewhere
        ]
    more = next((cell for cell in cells if reveals_more(wish.action, cell.action)), None)
    return f"rule {', '.join(more.rules)} would still {more.action} it" if more else ""


def _without(rules: Rules, names: set[str]) -> str:
    text = rules.policy.cedar
    for rule in reversed(rules.program.own):
        if rule.name in names:
            start = rule.statement.start
            text = text[:start] + text[start + len(rule.statement.text) :].lstrip("\n")
    return text.rstrip() and f"{text.rstrip()}\n"
