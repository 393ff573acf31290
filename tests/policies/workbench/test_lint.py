import pytest

from passavant_policies.rules import Rules
from passavant_policies.snapshot import Party, Policy
from passavant_policies.workbench.lint import lint

KNOWN = [Party("underwriter", labels=("lending",)), Party("archive", "local"), Party("broker", "local")]


def rule(effect, action, agent="", condition='context.class == "CARD"'):
    resource = f'resource == Agent::"{agent}"' if agent else "resource"
    return f'{effect} (principal, action in Action::"{action}", {resource}) when {{ {condition} }};\n'


@pytest.mark.parametrize(
    ("cedar", "told"),
    [
        (rule("forbid", "cross", "underwritter"), 'is named "underwritter": did you mean "underwriter"?'),
        (rule("forbid", "cross", "", 'principal.name == "Broker"'), 'did you mean "broker"?'),
        (rule("forbid", "cross", "", 'resource in [Agent::"archiv"]'), 'did you mean "archive"?'),
        (rule("forbid", "cross", "", 'resource.labels.contains("lendng")'), 'did you mean "lending"?'),
        (rule("forbid", "cross", "", 'context.class == "CARD" && context.class == "IBAN"'), "use ||"),
        *(
            (rule("forbid", "cross", "", f'context.path == "{path}.text"'), 'mean "message.parts[].text"?')
            for path in ("$.params.message.parts[]", "message.parts", "message.parts.0", "message.parts[*]")
        ),
        (rule("permit", "mask", "archive"), "rule default-local-sees-all permits disclose, a higher rung"),
        (rule("permit", "mask", "underwriter") + rule("permit", "tokenize"), "rule line-2 permits tokenize"),
        (rule("permit", "mask", "", 'resource.zone == "local"'), 'forbid Action::"disclose"'),
        (rule("permit", "disclose", "underwriter") + rule("forbid", "cross"), "rule line-2 forbids it"),
        (rule("permit", "disclose", "", 'context.class == "SECRET"'), 'by Action::"disclose_unsafe"'),
        (rule("permit", "disclose", "", 'context.class == "CARD" && context.reviewed'), "nothing is held"),
        (
            rule("permit", "mask", "", '["CARD", "IBAN"].contains(context.class)')
            + rule("permit", "disclose"),
            "never takes effect for CARD",
        ),
    ],
)
def test_a_rule_that_does_nothing_is_told(cedar, told):
    [doubt] = lint(Rules(Policy(cedar=cedar)), KNOWN)
    assert doubt.line == 1
    assert told in doubt.problem


@pytest.mark.parametrize(
    "other",
    [
        "",
        rule("permit", "disclose", "archive"),
        rule("permit", "disclose", "", 'context.path like "*.payment.*"'),
        rule("permit", "disclose", "", "context.reviewed"),
        rule("forbid", "cross", "", '!resource.labels.contains("lending")'),
        rule("forbid", "cross", "", 'principal != Agent::"broker"'),
        rule("forbid", "cross", "", "!context.reviewed"),
    ],
)
def test_a_permit_that_decides_somewhere_is_left_alone(other):
    doubts = lint(Rules(Policy(cedar=rule("permit", "mask") + other)), KNOWN)
    assert [doubt for doubt in doubts if doubt.line == 1] == []


def test_a_policy_under_which_nobody_may_call_is_told():
    [doubt] = lint(Rules(Policy(defaults=False)), None)
    assert "every call is refused" in doubt.problem


def test_a_permit_after_review_is_left_alone_where_something_holds_the_call():
    cards = 'context.class == "CARD" && context.reviewed'
    for cedar in (
        rule("permit", "disclose", "", cards) + rule("forbid", "cross", "", "!context.reviewed"),
        rule("permit", "disclose_unsafe", "", cards.replace("CARD", "SECRET")),
    ):
        assert lint(Rules(Policy(cedar=cedar)), KNOWN) == []


def test_cases_may_give_one_name_different_labels():
    cedar = rule("forbid", "cross", "", 'resource.labels.contains("lending")')
    assert lint(Rules(Policy(cedar=cedar)), [*KNOWN, Party("underwriter")]) == []
