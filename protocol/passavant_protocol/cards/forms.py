"""The bytes that a signature is made over.

They are not sent: a verifier rebuilds them from the card. Signers disagree on how, and a signature
does not name its way, so each known form is tried.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import rfc8785

from passavant_protocol.cards.document import Object, member_path, sorted_ascii, with_numbers
from passavant_protocol.cards.schemas import (
    CARD_0_3,
    CARD_1_0,
    Array,
    ByType,
    Field,
    Map,
    Record,
    Shape,
    json_type,
)

_LARGEST_EXACT_INTEGER = 2**53 - 1
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_FREE = Field(object)


class _DoesNotApply(Exception):
    pass


@dataclass(frozen=True)
class Form:
    name: str
    schema: Record | None
    serialise: Callable[[Any], bytes]
    pruned: tuple[Any, ...] = ()  # values that are removed wherever they stand

    def payload(self, content: Object) -> bytes | None:
        """None if no signer of this form could have signed this card."""
        try:
            signed = self._project(content, self.schema or object)
            return self.serialise(self._prune(signed))
        except (_DoesNotApply, OverflowError):
            return None

    def coverage(self, content: Object) -> tuple[Object, list[str]]:
        """Split a card that has a payload into what the payload vouches for, and the paths of the rest."""
        uncovered: list[str] = []
        return self._covered(content, self.schema or object, "$", uncovered), uncovered

    def _project(self, value: Any, shape: Shape) -> Any:
        if shape is object:
            return value
        if not _has_type(value, shape):
            raise _DoesNotApply
        match shape:
            case Array():
                return [self._project(element, shape.of) for element in value]
            case Map():
                return {key: self._project(member, shape.of) for key, member in value.items()}
            case Record() | ByType():
                return self._project_record(value, _record(value, shape))
        return value

    def _project_record(self, value: Object, record: Record) -> Object:
        projected = {}
        for name, field in record.fields.items():
            if value.get(name) is not None and not field.is_default(value[name]):
                member = self._project(value[name], field.shape)
                is_object = field.shape is object or isinstance(field.shape, Record)
                if member or is_object or field.required or field.explicit or self.pruned:
                    projected[name] = member
            elif field.required:
                projected[name] = json_type(field.shape)()
        if record.one_of and len(projected) > 1:
            raise _DoesNotApply
        return projected

    def _prune(self, value: Any) -> Any:
        if isinstance(value, dict):
            members = ((key, self._prune(member)) for key, member in value.items())
            return {key: member for key, member in members if member not in self.pruned}
        if isinstance(value, list):
            return [element for element in map(self._prune, value) if element not in self.pruned]
        return value

    def _covered(self, value: Any, shape: Shape, path: str, uncovered: list[str]) -> Any:
        """`value` without the members that the payload lacks, whose paths go to `uncovered`."""
        if not isinstance(value, dict | list):
            return value
        is_record = isinstance(shape, Record | ByType)
        kept = {}
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            where = member_path(path, key)
            field = _field(value, shape, key)
            if field and is_record and self._says_absent(member, field):
                kept[key] = member
                continue
            inner: list[str] = []
            covered = self._covered(member, field.shape, where, inner) if field else None
            if field and self._is_signed(covered, field.shape):
                kept[key] = covered
                uncovered += inner
            else:
                uncovered.append(where)
        return kept if isinstance(value, dict) else list(kept.values())

    def _is_signed(self, covered: Any, shape: Shape) -> bool:
        if self.pruned and isinstance(shape, Record | ByType):
            return not self._says_absent(covered, Field(shape))
        return covered not in self.pruned

    def _says_absent(self, value: Any, field: Field) -> bool:
        if value in _EMPTY or value in self.pruned or field.is_default(value):
            return True
        if not isinstance(field.shape, Record | ByType):
            return False
        fields = _record(value, field.shape).fields
        return all(key in fields and self._says_absent(value[key], fields[key]) for key in value)


def _has_type(value: Any, shape: Shape) -> bool:
    return isinstance(value, json_type(shape))


def _record(value: Object, shape: Record | ByType) -> Record:
    if isinstance(shape, Record):
        return shape
    if not isinstance(kind := value.get("type"), str) or kind not in shape.records:
        raise _DoesNotApply
    return shape.records[kind]


def _field(parent: Any, shape: Shape, key: Any) -> Field | None:
    if isinstance(shape, Record | ByType):
        return _record(parent, shape).fields.get(key)
    return Field(shape.of) if isinstance(shape, Array | Map) else _FREE


def _jcs(value: Any) -> bytes:
    # JavaScript writes a large double as an integer of up to 21 digits.
    return rfc8785.dumps(with_numbers(value, lambda n: float(n) if abs(n) > _LARGEST_EXACT_INTEGER else n))


RAW = Form("raw", None, _jcs)
SPEC = Form("spec", CARD_1_0, _jcs)
SDK1 = Form("sdk1", CARD_1_0, _jcs, _EMPTY)
PY1_OLD = Form("py1-old", CARD_1_0, lambda value: sorted_ascii(with_numbers(value, float)), _EMPTY)
PY03 = Form("py03", CARD_0_3, sorted_ascii, _EMPTY)
PY03_EARLY = Form("py03", CARD_0_3, sorted_ascii, (*_EMPTY, 0))  # 0 == False, and both go
FORMS = (SDK1, PY1_OLD, PY03, PY03_EARLY, SPEC, RAW)
