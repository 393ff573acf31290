"""Texts that the detector takes for personal data, and that are not."""

from typing import Annotated

from pydantic import StringConstraints

from passavant_protocol.errors import PassavantError
from passavant_registry.access.policies import PolicyDraft, PolicyView, current_policy, publish_policy
from passavant_registry.actors import Actor, Role
from passavant_registry.errors import Invalid
from passavant_registry.models import Form, Text
from passavant_registry.operations import operation
from passavant_registry.registry import Registry


class FalsePositive(Form):
    # No value is ever recorded, so whoever knows it to be harmless has to type it.
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    reason: Text = ""


@operation("POST", "/policy/false-positives", Role.POLICY_EDITOR)
def mark_false_positive(registry: Registry, actor: Actor, marked: FalsePositive) -> PolicyView:
    """Propose a version in which this text is never a finding. The log gets the version's digest alone."""
    from passavant_policies.workbench.drafting import with_allowed  # loads Cedar and the detectors

    current = current_policy(registry, actor)
    try:
        classes = with_allowed(current.policy(), marked.text)
    except PassavantError as error:
        raise Invalid(str(error)) from None
    changes = {"classes": classes, "reason": marked.reason or "A false positive"}
    return publish_policy(registry, actor, PolicyDraft.parse(dict(current.draft()) | changes))
