"""Cards as people write them: other spellings of a field, and fields that are missing or mistyped."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from passavant_protocol.cards.document import CardError, Object, fold, member_path, quoted
from passavant_protocol.cards.schemas import CARD_0_3, CARD_1_0, Array, ByType, Map, Record, Shape, json_type

type Shapes = tuple[Shape, ...]  # what one value may be, in 1.0 and in 0.3

CARD_SHAPES = (CARD_1_0, CARD_0_3)

_TYPE_NAMES = {str: "text", bool: "true or false", list: "a list", dict: "an object"}
# The older card's shape excuses these.
_NOT_ALWAYS_REQUIRED = ("supportedInterfaces",)


def respelled(card: Object, warnings: list[str]) -> Object:
    """The card with each known field under its standard name. No value changes."""
    result: Object = _respelled(card, CARD_SHAPES, "$", warnings)
    return result


@cache
def known_fields(shapes: Shapes) -> dict[str, Shapes]:
    """The fields that an object has in any of these shapes, each with its own shapes."""
    fields: dict[str, Shapes] = {}
    for record in _records(shapes):
        for name, field in record.fields.items():
            fields[name] = (*fields.get(name, ()), field.shape)
    return fields


@cache
def standard_names(shapes: Shapes) -> dict[str, str]:
    """Each known field's name, under its folded spelling."""
    return {fold(name): name for name in known_fields(shapes)}


@cache
def inner_shapes(shapes: Shapes) -> Shapes:
    return tuple(shape.of for shape in shapes if isinstance(shape, Array | Map))


@cache
def required_fields(shapes: Shapes) -> dict[str, Shape]:
    fields = (each for shape in shapes if isinstance(shape, Record) for each in shape.fields.items())
    return {name: it.shape for name, it in fields if it.required and name not in _NOT_ALWAYS_REQUIRED}


def _respelled(value: Any, shapes: Shapes, path: str, warnings: list[str]) -> Any:
    if value is None or not shapes or object in shapes:
        return value
    if not isinstance(value, expected := json_type(shapes[0])):
        warnings.append(f"{path} is not {_TYPE_NAMES[expected]}, and is ignored")
        return value
    inner = inner_shapes(shapes)
    if isinstance(value, list):
        return [_respelled(it, inner, member_path(path, index), warnings) for index, it in enumerate(value)]
    if not isinstance(value, dict):
        return value
    fields = known_fields(shapes)
    members = _renamed(value, standard_names(shapes), path, warnings)
    if missing := [name for name in required_fields(shapes) if members.get(name) is None]:
        warnings.append(f"{'the card' if path == '$' else path} lacks {', '.join(missing)}")
    return {
        key: _respelled(member, fields.get(key, inner), member_path(path, key), warnings)
        for key, member in members.items()
    }


def _renamed(value: Object, standard: dict[str, str], path: str, warnings: list[str]) -> Object:
    members: Object = {}
    for key, member in value.items():
        name = standard.get(fold(key), key)
        if members.setdefault(name, member) != member:
            raise CardError(f"the card spells {member_path(path, name)} in two ways, with different values")
        if name != key:
            warnings.append(f"{quoted(key)} is read as {member_path(path, name)}")
    return members


def _records(shapes: Shapes) -> Iterator[Record]:
    for shape in shapes:
        if isinstance(shape, ByType):
            yield from shape.records.values()
        elif isinstance(shape, Record):
            yield shape
