"""What a file shares with all the files inside it: its limits, and the way to read them."""

from collections.abc import Callable
from dataclasses import dataclass

from passavant_policies.files.reading import Reading, Unreadable

MAX_EXPANDED_BYTES = 64 << 20  # a workbook of half a million cells expands to about 25 MB
MAX_MEMBERS = 5_000  # a deck of 500 slides has about 2,500 parts
MAX_ELEMENTS = 2_000_000  # cells, tags or lines, each of which takes some 500 bytes to hold
MAX_DEPTH = 5  # a forwarded e-mail with a ZIP of a document that embeds a workbook is 5
MAX_OCR_PICTURES = 10  # a full page takes some seconds; any more are left out, unread


@dataclass
class Context:
    reader: Callable[[bytes, str, str, "Context"], Reading]
    bytes_left: int = MAX_EXPANDED_BYTES
    members_left: int = MAX_MEMBERS
    elements_left: int = MAX_ELEMENTS
    pictures_left: int = MAX_OCR_PICTURES
    depth: int = 0

    def read(self, data: bytes, media_type: str = "", name: str = "") -> Reading:
        """Read a file that was found inside another."""
        if self.depth >= MAX_DEPTH:
            raise Unreadable(f"files nested more than {MAX_DEPTH} deep")
        self.depth += 1
        try:
            return self.reader(data, media_type, name, self)
        finally:
            self.depth -= 1

    def count(self, members: int) -> None:
        self.members_left -= members
        if self.members_left < 0:
            raise Unreadable(f"a file with more than {MAX_MEMBERS:,} members")

    def parse(self, elements: int) -> None:
        """Announce, from a quick count, what is about to be parsed."""
        self.elements_left -= elements
        if self.elements_left < 0:
            raise Unreadable(f"a file with more than {MAX_ELEMENTS:,} cells, tags or lines")

    def spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise Unreadable(f"a file that expands to more than {MAX_EXPANDED_BYTES >> 20} MB")
