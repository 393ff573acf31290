"""Policies made at random, about a few parties, classes and paths."""

from hypothesis import strategies as st

from passavant_policies.snapshot import ANONYMOUS, Party

CALLERS = (ANONYMOUS, Party("broker", "local", ("lending",)))
AGENTS = (Party("rates"), Party("valuer", labels=("eu",)), Party("archive", "local"))
CLASSES = ("EMAIL", "CARD", "SECRET")
PATHS = ("message.parts[].text", "message.parts[].data.note")

_PRINCIPALS = ("principal", "principal", 'principal == Agent::"broker"')
_RESOURCES = ("resource", *(f'resource == Agent::"{agent.name}"' for agent in AGENTS))
_RUNGS = [f'== Action::"{rung}"' for rung in ("disclose", "disclose_unsafe", "tokenize", "mask", "redact")]
_ABOUT_PARTIES = (
    "true",
    "true",
    'principal.labels.contains("lending")',
    'resource.labels.contains("eu")',
    'resource.zone == "remote"',
    "!context.reviewed",
)
_ABOUT_DATA = (
    *(f'context.class == "{name}"' for name in CLASSES * 2),
    *(f'context.path == "{path}"' for path in PATHS),
    'context.path like "*.data.*"',
)


def policy_from(choose):
    """`choose` picks one of a sequence."""
    rules = []
    for _ in range(choose(range(1, 7))):
        action = choose([*_RUNGS, *_RUNGS, 'in Action::"cross"', '== Action::"call"'])
        condition = choose(_ABOUT_PARTIES) + ("" if "call" in action else f" && {choose(_ABOUT_DATA)}")
        scope = f"{choose(_PRINCIPALS)}, action {action}, {choose(_RESOURCES)}"
        rules.append(f"{choose(['permit', 'permit', 'forbid'])} ({scope}) when {{ {condition} }};")
    return "\n".join(rules)


@st.composite
def policies(draw):
    return policy_from(lambda options: draw(st.sampled_from(options)))
