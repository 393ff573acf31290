"""Rewrites a text file in place: what did not change keeps its exact spelling."""

from collections.abc import Callable

from passavant_policies.files.reading import Texts
from passavant_policies.pieces import Piece

type Escape = Callable[[str], str]


class Splices:
    def __init__(self, source: str) -> None:
        self.source = source
        self.pieces: list[Piece] = []
        self._places: list[tuple[int, int, int, Escape]] = []

    def add(self, piece: Piece, start: int, end: int, escape: Escape) -> int:
        self.pieces.append(piece)
        self.repeat(len(self.pieces) - 1, start, end, escape)
        return len(self.pieces) - 1

    def repeat(self, index: int, start: int, end: int, escape: Escape) -> None:
        """Say that a piece stands at another place too."""
        self._places.append((start, end, index, escape))

    def apply(self, texts: Texts) -> str:
        changed = [place for place in self._places if texts[place[2]] != self.pieces[place[2]].text]
        parts: list[str] = []
        at = 0
        for start, end, index, escape in sorted(changed, key=lambda place: place[0]):
            parts += (self.source[at:start], escape(texts[index]))
            at = end
        return "".join([*parts, self.source[at:]])
