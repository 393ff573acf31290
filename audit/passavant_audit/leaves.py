"""An entry's bytes: one line of JSON, which without its line end is the leaf."""

import json
import re
import time

import msgspec

from passavant_audit.entries import Entry
from passavant_audit.errors import EntryTooLarge, ProofError

MAX_LEAF_BYTES = 65_535  # C2SP tlog-tiles gives a leaf's length two bytes

_SURROGATE = re.compile("[\ud800-\udfff]")
# JSON allows these unescaped, but some readers end a line at them.
_LINE_ENDS = {end.encode(): b"\\u%04x" % ord(end) for end in "\x85\u2028\u2029"}
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _Place(msgspec.Struct):
    index: int


_encode = msgspec.json.Encoder().encode
_entries: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)
_places = msgspec.json.Decoder(_Place)


def spell(value: object) -> bytes:
    """JSON on one line, whatever its strings hold. A lone surrogate becomes U+FFFD."""
    try:
        line = _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        line = _SURROGATE.sub("\ufffd", text).encode()
    if not line.isascii():
        for end, escaped in _LINE_ENDS.items():
            line = line.replace(end, escaped)
    return line


def encode(entry: Entry, index: int) -> bytes:
    """Give the entry its index, and the time if it has none, and return its leaf."""
    entry.index = index
    entry.time = entry.time or time.time()
    leaf = spell(entry)
    if len(leaf) > MAX_LEAF_BYTES:
        raise EntryTooLarge(f"the audit entry takes {len(leaf):,} bytes, and the limit is {MAX_LEAF_BYTES:,}")
    return leaf


def decode(leaf: bytes) -> Entry:
    try:
        return _entries.decode(leaf)
    except _UNREADABLE:
        raise ProofError("a line of the log is not an entry") from None


def claimed_index(leaf: bytes) -> int | None:
    """Where a leaf says it belongs, whatever its kind. None if it is no entry."""
    try:
        return _places.decode(leaf).index
    except _UNREADABLE:
        return None
