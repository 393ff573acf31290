"""What is served of a card once it is approved."""

from collections.abc import Sequence
from typing import Any

from passavant_protocol.cards.document import Object, SignatureError, as_list, as_object
from passavant_protocol.cards.generations import with_0_3_fields
from passavant_protocol.cards.interfaces import is_before_1_0
from passavant_protocol.cards.schemas import CARD_0_3, SCHEME_FIELDS
from passavant_protocol.cards.security import read_requirements, read_scheme, written_requirements
from passavant_protocol.cards.serving import as_dialled
from passavant_protocol.cards.signatures import Signed, signed_part
from passavant_protocol.endpoints import Endpoint

# What says which credential a scheme takes and where, in the shapes that `scheme_fields` reads.
_ESSENTIAL = {
    "type",
    "in",
    "location",
    "name",
    "scheme",
    "bearerFormat",
    "$case",
    "value",
    *SCHEME_FIELDS.values(),
}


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
        uncovered = set(signed.verification.uncovered)
        skills = (it for index, it in enumerate(served["skills"]) if f"$.skills[{index}]" not in uncovered)
        card["skills"] = [
            _with_requirements(*both, field) for both in zip(card["skills"], skills, strict=True)
        ]
    schemes = dict(as_object(card.get("securitySchemes")))
    for name, entry in as_object(served.get("securitySchemes")).items():
        scheme = read_scheme(name, entry)
        if not schemes.get(name) and scheme.kind and not scheme.urls:
            schemes[name] = _essentials(entry)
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


def _essentials(entry: Any) -> Any:
    """Anyone could have written an unsigned scheme, so its description and unknown fields go."""
    if not isinstance(entry, dict):
        return entry
    return {key: _essentials(member) for key, member in entry.items() if key in _ESSENTIAL}


def _with_requirements(covered: Object, served: Object, field: str) -> Object:
    if covered.get(field) == served.get(field):
        return dict(covered)
    # An empty alternative says that no credential is needed, and anyone could have added it.
    requirements = [each for each in read_requirements({field: as_list(served.get(field))}) if each]
    return covered | {field: written_requirements(requirements, field)}
