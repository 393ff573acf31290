"""A message as labelled lines, to set beside another."""

from collections.abc import Iterator

from a2a.helpers import get_data_parts, get_message_text
from a2a.types import Message

from passavant.demo.agents import Facts


def fields_of(message: Message) -> dict[str, str]:
    data = [field for facts in get_data_parts(message.parts) for field in _leaves(facts)]
    return {"text": get_message_text(message), **dict(data)}


def _leaves(facts: Facts) -> Iterator[tuple[str, str]]:
    """Protobuf keeps no order among keys, so they are sorted, with the nested ones first."""
    for name in sorted(facts, key=lambda name: (not isinstance(facts[name], dict), name != "name", name)):
        match value := facts[name]:
            case dict():
                yield from _leaves(value)
            case float():
                yield name, f"{value:g}"
            case _:
                yield name, str(value)
