"""What reading a file gives, and the ways in which it fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from passavant_policies.pieces import Piece
from passavant_protocol.errors import PassavantError

type Texts = Sequence[str]


class Unreadable(PassavantError):
    """Its text is a cause, such as "an encrypted PDF". It never quotes content or a file's name."""


class Opaque(Unreadable):
    """A picture or an unknown type. A document that holds one is still read, and crosses without it."""


@dataclass(frozen=True)
class Reading:
    pieces: list[Piece]
    as_text: Callable[[Texts], str]
    as_file: Callable[[Texts], bytes] | None = None
    # Something in the file was not read, or only by OCR, so its own bytes may never cross.
    text_only: bool = False

    @property
    def in_place(self) -> bool:
        """Whether `rewrite` gives the same kind of file, rather than plain UTF-8 text."""
        return self.as_file is not None and not self.text_only

    def rewrite(self, texts: Texts) -> bytes:
        """The file, given the new text of every piece."""
        if self.as_file and self.in_place:
            return self.as_file(texts)
        return self.as_text(texts).encode(errors="replace")
