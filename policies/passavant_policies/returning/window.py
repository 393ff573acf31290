"""Finding values in a text that is still being written, a few words at a time.

Scans happen at points that the text alone sets, never where a chunk happens to end, so every
chunking gives the same result.
"""

import re
from collections.abc import Callable, Iterator

from passavant_policies.classes import DataClass
from passavant_policies.detect import Detector
from passavant_policies.pieces import Hit, Piece
from passavant_policies.returning.chunks import Flow

WORDS_A_SCAN = 3
WORDS_HELD = 3  # a name is judged by the two words after it
MOST_WORDS_HELD = 14  # a long address, or an IBAN in groups and its label
CONTEXT_CHARACTERS = 320
# A longer chunk is scanned in one pass, which is quicker and sees more. No more than this is ever held.
LONGEST_STEPPED = 2048
_MOST_REMEMBERED = 64
_KEPT_OF_A_LONG_WORD = 256

_WORD_END = re.compile(r"(?<=\S)\s|[。、，]")
_WORD = re.compile(r"[^\s。、，]+")
# Of a value in several words, at least one in every few has a digit or a capital.
_TELLING = re.compile(r"[\d@]|^\W*[^\W\da-zà-ÿ]")
_HEADING = re.compile(r"(?:[^\n]{1,200}\n){1,2}")

# A stretch of text that may go, with what was found in it and its path.
type Release = Callable[[str, list[Hit], str], str]


class Window:
    def __init__(self, detector: Detector, release: Release) -> None:
        self._detector, self._release = detector, release

    def feed(self, flow: Flow, text: str) -> str:
        unseen = len(flow.tail)
        flow.tail += text
        ends = [boundary.end() for boundary in _WORD_END.finditer(flow.tail, unseen)]
        steps = [end for count, end in enumerate(ends, flow.words + 1) if count % WORDS_A_SCAN == 0]
        flow.words += len(ends)
        released, length = [], len(flow.tail)
        for end in steps[-1:] if len(text) > LONGEST_STEPPED else steps:
            end -= length - len(flow.tail)
            released.append(self._advance(flow, end, _hold_point(flow.tail[:end], WORDS_HELD)))
        if len(flow.tail) > 8 * LONGEST_STEPPED:  # a text without spaces
            released.append(self._advance(flow, len(flow.tail), len(flow.tail) - _KEPT_OF_A_LONG_WORD))
        return "".join(released)

    def finish(self, flow: Flow, *, cut_short: bool = False) -> str:
        end = len(flow.tail)
        if cut_short and not flow.tail.endswith(("\n", "!", "?", ". ")):
            return self._advance(flow, end, _hold_point(flow.tail, 1), wait=False)
        return self._advance(flow, end, end) if end else ""

    def overhang(self, flow: Flow, following: str) -> int:
        seam = len(flow.tail)
        if any(hit.end == seam for hit in self._hits(flow, flow.tail)):
            return 0
        joined = self._hits(flow, flow.tail + following[:CONTEXT_CHARACTERS])
        return next((hit.end - seam for hit in joined if hit.start < seam < hit.end), 0)

    def is_hidden_by_joining(self, flow: Flow, following: str) -> bool:
        seam, following = len(flow.tail), following[:CONTEXT_CHARACTERS]
        if flow.tail[-1:].isspace() or following[:1].isspace():
            return False
        sides = [(hit, seam - 1) for hit in self._hits(flow, flow.tail) if hit.end == seam]
        sides += [(hit, seam) for hit in self._hits(Flow(), following) if hit.start == 0]
        # Half a word can look like a name.
        edges = [edge for hit, edge in sides if hit.data_class != DataClass.PERSON]
        joined = self._hits(flow, flow.tail + following) if edges else []
        return any(not any(hit.start <= edge < hit.end for hit in joined) for edge in edges)

    def _advance(self, flow: Flow, end: int, cut: int, *, wait: bool = True) -> str:
        """Scan the tail up to `end`, and let it go up to `cut`, but never half a value."""
        hits = self._hits(flow, flow.tail[:end])
        for hit in hits:
            if hit.start < cut < hit.end:
                cut = hit.start if wait and end - hit.start < LONGEST_STEPPED else hit.end
        hits = [hit for hit in hits if hit.end <= cut]
        gone, flow.tail = flow.tail[:cut], flow.tail[cut:]
        flow.context = _context(flow.context + gone)
        for hit in hits:
            _remember(flow, gone[hit.start : hit.end], hit.data_class)
        return self._release(gone, hits, flow.path) if hits else gone

    def _hits(self, flow: Flow, text: str) -> list[Hit]:
        skip = len(flow.context)
        hits = [
            Hit(0, max(hit.start - skip, 0), hit.end - skip, hit.data_class)
            for hit in self._detector.scan([Piece(flow.context + text)])
            if hit.end > skip
        ]
        taken = bytearray(len(text))
        for hit in hits:
            taken[hit.start : hit.end] = b"\1" * (hit.end - hit.start)
        for start, end, data_class in _repeats(flow, text):
            if not any(taken[start:end]):
                taken[start:end] = b"\1" * (end - start)
                hits.append(Hit(0, start, end, data_class))
        return sorted(hits, key=lambda hit: hit.start)


def _hold_point(text: str, always: int) -> int:
    """Where the last few words begin, or the run of telling words that reaches into them."""
    start = max(0, len(text) - LONGEST_STEPPED)
    words = list(_WORD.finditer(text, start))[: -MOST_WORDS_HELD - 1 : -1]
    held, last_telling = min(always, len(words)), None
    for back, word in enumerate(words):
        if back >= always and (last_telling is None or back - last_telling > WORDS_HELD + 1):
            break
        if _TELLING.search(word[0]):
            held, last_telling = max(held, back + 1), back
    return words[held - 1].start() if held else len(text)


def _context(text: str) -> str:
    """The end of what has gone, after the first lines of its paragraph: they may head a table."""
    if len(text) <= CONTEXT_CHARACTERS:
        return text
    recent, paragraph = text[-CONTEXT_CHARACTERS:], text.rpartition("\n\n")[2]
    if len(paragraph) > CONTEXT_CHARACTERS and "\n" in recent and (heading := _HEADING.match(paragraph)):
        rows = recent.partition("\n")[2]
        return paragraph if heading.end() + len(rows) >= len(paragraph) else heading[0] + rows
    return recent


def _remember(flow: Flow, value: str, data_class: str) -> None:
    """A value found once is caught again later, as is each part of a name."""
    for each in value.split() if data_class == DataClass.PERSON else [value]:
        if 4 <= len(each) <= 100:
            flow.remembered.pop(each, None)
            flow.remembered[each] = data_class
    while len(flow.remembered) > _MOST_REMEMBERED:
        del flow.remembered[next(iter(flow.remembered))]


def _repeats(flow: Flow, text: str) -> Iterator[tuple[int, int, str]]:
    for value, data_class in flow.remembered.items():
        if value in text:
            for repeat in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text):
                yield repeat.start(), repeat.end(), data_class
