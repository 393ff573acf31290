"""Addresses in fields that no standard names: a hand-written client may call `a2aEndpoint`."""

from collections.abc import Callable, Sequence
from typing import Any

from passavant_protocol.cards.document import Object, as_list, as_object, as_text, fold
from passavant_protocol.cards.spelling import CARD_SHAPES, Shapes, inner_shapes, known_fields, standard_names
from passavant_protocol.endpoints import Endpoint
from passavant_protocol.urls import Url

type _IsAddress = Callable[[Any], bool]


def without_stray_addresses(card: Object, endpoints: Sequence[Endpoint]) -> Object:
    """Standard fields stay whole, and so does all of an unknown field that is no address."""
    extensions = as_list(as_object(card.get("capabilities")).get("extensions"))
    uris = {as_text(as_object(each).get("uri")) for each in extensions}
    bare = {Url.parse(each.url).origin.host_port for each in endpoints}

    def is_address(value: Any) -> bool:
        # An extension's URI is its name, by which other fields refer to it.
        text = as_text(value)
        return text not in uris and ("://" in text or text.partition("/")[0].lower() in bare)

    # 0.1 keeps its OAuth addresses in `authentication`.
    kept = {key: value for key, value in card.items() if key == "authentication"}
    result: Object = _known(card, CARD_SHAPES, is_address) | kept
    return result


def _known(value: Any, shapes: Shapes, is_address: _IsAddress) -> Any:
    if isinstance(value, list):
        return [_known(element, inner_shapes(shapes), is_address) for element in value]
    if not isinstance(value, dict) or not (fields := known_fields(shapes)):
        return value
    result = {}
    for key, member in value.items():
        if name := standard_names(shapes).get(fold(key)):
            result[key] = _known(member, fields[name], is_address)
        else:
            result |= _unknown({key: member}, is_address)
    return result


def _unknown(value: Any, is_address: _IsAddress) -> Any:
    if isinstance(value, list):
        return [_unknown(element, is_address) for element in value if not is_address(element)]
    if isinstance(value, dict):
        members = (member for member in value.items() if not any(map(is_address, member)))
        return {key: _unknown(member, is_address) for key, member in members}
    return value
