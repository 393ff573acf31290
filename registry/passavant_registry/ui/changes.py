"""Marking the words in which two texts differ."""

import json
import re
from difflib import SequenceMatcher

type Runs = list[tuple[str, bool]]  # text, and whether it is only on this side

_LIKE_JSON = re.compile(r'|true|false|null|-?\d+(?:\.\d+)?|[\[{"].*', re.DOTALL)
_MAX_COMPARED_WORDS = 800  # matching is quadratic; past this the whole middle counts as changed


def readable(value: str) -> str:
    """A JSON value laid out. A string loses its quotes, unless it could then pass for something else."""
    parsed = json.loads(value)
    if isinstance(parsed, str) and parsed == parsed.strip() and not _LIKE_JSON.fullmatch(parsed):
        return parsed
    return json.dumps(parsed, indent=2, ensure_ascii=False)


def compared(before: str, after: str) -> tuple[Runs, Runs]:
    old, new = (re.findall(r"\w+|\s+|\W", text) for text in (before, after))
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    middles = old[start : len(old) - end], new[start : len(new) - end]
    blocks = [(0, 0, start)]
    if max(map(len, middles)) <= _MAX_COMPARED_WORDS:
        matches = SequenceMatcher(None, *middles).get_matching_blocks()
        blocks += [(start + a, start + b, size) for a, b, size in matches if size > 2]
    blocks.append((len(old) - end, len(new) - end, end))
    return _runs(old, [(a, size) for a, _, size in blocks]), _runs(new, [(b, size) for _, b, size in blocks])


def _shared(old: list[str], new: list[str]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _runs(words: list[str], shared: list[tuple[int, int]]) -> Runs:
    runs, position = [], 0
    for start, size in shared:
        runs += [("".join(words[position:start]), True), ("".join(words[start : start + size]), False)]
        position = start + size
    return [run for run in runs if run[0]]
