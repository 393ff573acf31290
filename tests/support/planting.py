"""Putting a personal value in each place of a message, and looking for it under every encoding."""

import re
import struct
from base64 import b64decode, b64encode
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from tests.support.line import CARD, EMAIL

FREE = {"note": "plain", "nested": [{"amount": 12}]}
FILE = b64encode(b"Just a note.").decode()


def plantings(tree, *, unknown_fields=True, free=False):
    """The tree once for each place in it, with a value planted there."""
    if isinstance(tree, dict):
        free = free or tree is FREE
        if free or unknown_fields:
            yield {**tree, EMAIL: 1}
            yield {**tree, "extra": {"deep": [int(CARD)]}}
        for key, value in tree.items():
            if key != "role" or unknown_fields:
                yield from (
                    {**tree, key: planted}
                    for planted in plantings(value, unknown_fields=unknown_fields, free=free)
                )
    elif isinstance(tree, list):
        for index, value in enumerate(tree):
            for planted in plantings(value, unknown_fields=unknown_fields, free=free):
                yield [*tree[:index], planted, *tree[index + 1 :]]
    elif tree == FILE:
        once = b64encode(f"Write to {EMAIL} today.".encode())
        yield from (once.decode(), b64encode(once).decode())
    elif isinstance(tree, int):
        yield from (int(CARD), float(CARD))
    else:
        yield EMAIL


def _layers(data, depth=3):
    yield data
    yield unquote_to_bytes(data)
    for run in re.findall(rb"[A-Za-z0-9+/]{24,}", data) if depth else ():
        for start in range(4):
            with suppress(ValueError):
                yield from _layers(b64decode(run[start:] + b"=="), depth - 1)


def assert_clean(data):
    for layer in _layers(data):
        for value in (b"ines.moreau", CARD.encode(), struct.pack("<d", int(CARD))):
            assert value not in layer, layer[:2000]
