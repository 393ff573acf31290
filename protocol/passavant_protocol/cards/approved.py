"""What is served of a card once it is approved."""

from collections.abc import Sequence

from passavant_protocol.cards.document import Object, SignatureError, as_list, as_object, as_text
from passavant_protocol.cards.generations import with_0_3_fields
from passavant_protocol.cards.interfaces import is_before_1_0
from passavant_protocol.cards.schemas import CARD_0_3
from passavant_protocol.cards.security import read_requirements, read_scheme, written_requirements
from passavant_protocol.cards.serving import as_dialled
from passavant_protocol.cards.signatures import Signed, signed_part
from passavant_protocol.endpoints import Endpoint


def usable_part(served: Object, signed: Signed) -> Object:
    """What the signature covers, and the little without which clients would send no credential.

    SDK signers lose a requirement that has no scopes, which is the usual kind, and some schemes.
    Those come back, but not a scheme that names a URL, where a client would take its secrets.
    """
    if not signed.verification.uncovered:
        return signed.covered
    field = "security" if signed.form.schema is CARD_0_3 else "securityRequirements"
    card = _with_requirements(signed.covered, served, field)
    if card.get("skills"):
        skills = {as_text(skill.get("id")): skill for skill in reversed(served["skills"])}
        card["skills"] = [
            _with_requirements(it, skills[as_text(it.get("id"))], field) for it in card["skills"]
        ]
    schemes = dict(as_object(card.get("securitySchemes")))
    for name, entry in as_object(served.get("securitySchemes")).items():
        scheme = read_scheme(name, entry)
        if not schemes.get(name) and scheme.kind and not scheme.urls:
            schemes[name] = entry
    return card | {"securitySchemes": schemes} if schemes else card


def for_both_generations(card: Object, endpoints: Sequence[Endpoint]) -> Object:
    """Servers add the 0.3 fields after signing, or only when asked, so they are derived afresh."""
    if card.get("url") or not any(is_before_1_0(each.version) for each in endpoints):
        return card
    return with_0_3_fields(card, as_dialled(endpoints))


def with_signatures_that_hold(card: Object, served: Object, keys: Sequence[Object]) -> Object:
    signed = card | {"signatures": served["signatures"]}
    try:
        signed_part(signed, keys)
    except SignatureError:
        return card
    return signed


def _with_requirements(covered: Object, served: Object, field: str) -> Object:
    if covered.get(field) == served.get(field):
        return dict(covered)
    # An empty alternative says that no credential is needed, and anyone could have added it.
    requirements = [each for each in read_requirements({field: as_list(served.get(field))}) if each]
    return covered | {field: written_requirements(requirements, field)}
