import pytest
from hypothesis import given
from hypothesis import strategies as st

from passavant_policies.pieces import Piece
from passavant_policies.rules import LADDER, Action, Rules
from passavant_policies.snapshot import ANONYMOUS, Party, Policy
from passavant_policies.workbench.drafting import CannotDraft, Wish, with_allowed, with_wish
from passavant_policies.workbench.grid import row_of
from tests.policies.workbench.random_policies import AGENTS, CALLERS, CLASSES, PATHS, policies

RATES = Party("rates")
WISHES = st.builds(
    Wish, *map(st.sampled_from, ((None, *CALLERS), AGENTS, CLASSES, (*LADDER, Action.REFUSE), ("", *PATHS)))
)


def answers(cedar):
    rules = Rules(Policy(cedar=cedar))
    return {
        (caller, agent, data_class, path): rules.ladder(caller, agent, data_class, path).action
        for caller in CALLERS
        for agent in AGENTS
        for data_class in CLASSES
        for path in PATHS
    }


@given(policies(), WISHES)
def test_a_drafted_cell_comes_true_and_changes_no_other(cedar, wish):
    try:
        drafted = with_wish(Policy(cedar=cedar), wish)
    except CannotDraft as error:
        assert "forbids it" in str(error)
        return
    before, after = answers(cedar), answers(drafted)
    assert after[wish.caller or ANONYMOUS, wish.agent, wish.data_class, wish.path or PATHS[0]] == wish.action
    for caller, agent, data_class, path in (key for key in before if before[key] != after[key]):
        assert (agent, data_class) == (wish.agent, wish.data_class)
        assert wish.caller in (None, caller)
        assert wish.path in ("", path)


def test_changing_a_cell_again_replaces_its_rules_and_keeps_the_rest():
    own = '// Ours.\npermit (principal, action == Action::"passthrough", resource);\n'
    cedar = own
    for action in (Action.DISCLOSE, Action.REFUSE, Action.MASK):
        cedar = with_wish(Policy(cedar=cedar), Wish(None, RATES, "CARD", action))
        assert cedar.count("@id") == 1
    assert with_wish(Policy(cedar=cedar), Wish(None, RATES, "CARD", Action.REDACT)) == own


def test_a_forbid_in_the_way_is_named():
    cedar = '@id("no-cards") forbid (principal, action == Action::"disclose", resource);'
    with pytest.raises(CannotDraft, match="no-cards"):
        with_wish(Policy(cedar=cedar), Wish(None, RATES, "CARD", Action.DISCLOSE))


def test_the_grid_tells_where_a_path_has_another_answer():
    cedar = with_wish(Policy(), Wish(None, RATES, "EMAIL", Action.DISCLOSE, PATHS[1]))
    cells = {cell.data_class: cell for cell in row_of(Rules(Policy(cedar=cedar)), ANONYMOUS, RATES).cells}
    assert cells["EMAIL"].action == "redact"
    assert [(other.path, other.action) for other in cells["EMAIL"].elsewhere] == [(PATHS[1], "disclose")]
    assert cells["PHONE"].elsewhere == ()


@pytest.mark.parametrize(
    "classes",
    [
        "",
        "# Ours.\n",
        "# Ours.\nAllowed: desk@firm.example\n",
        "# Ours.\nclasses:\n  BADGE:\n    patterns: ['B-\\d{4}']\n    words: [0042]\n"
        "allowed:\n- desk@firm.example\n",
    ],
)
def test_a_false_positive_joins_the_allowed_texts(classes):
    text = "Ask help@firm.example, desk@firm.example or B-1234, 0042, not ines@courriel.example"

    def found(source):
        hits = Rules(Policy(classes=source)).detector.scan([Piece(text)])
        return {text[hit.start : hit.end] for hit in hits}

    extended = with_allowed(Policy(classes=classes), "help@firm.example")
    assert found(classes) - found(extended) == {"help@firm.example"}
    assert ("# Ours." in extended) == bool(classes)


BROKERS = """permit (principal == Agent::"broker", action == Action::"disclose", resource == Agent::"rates")
when { context.class == "EMAIL" };"""


def test_a_grid_for_any_caller_tells_who_gets_another_answer():
    callers = [Party("clerk", "local"), *CALLERS]
    row = row_of(Rules(Policy(cedar=BROKERS)), ANONYMOUS, RATES, callers)
    told = [(c.data_class, other.unlike(c), other.action) for c in row.cells for other in c.elsewhere]
    assert told == [("EMAIL", "from broker", "disclose")]


@pytest.mark.parametrize("path", ["", PATHS[1]])
@pytest.mark.parametrize(
    "cedar", [BROKERS, with_wish(Policy(), Wish(None, RATES, "EMAIL", Action.DISCLOSE, PATHS[1]))]
)
def test_tightening_a_cell_closes_it_for_every_caller_and_path(cedar, path):
    after = answers(with_wish(Policy(cedar=cedar), Wish(None, RATES, "EMAIL", Action.REDACT, path), CALLERS))
    assert {after[caller, RATES, "EMAIL", PATHS[1]] for caller in CALLERS} == {"redact"}
