"""The cells of HTML tables and description lists."""

from dataclasses import dataclass, field

from passavant_policies.files.markup.tokens import Token, attribute
from passavant_policies.files.tables import Row, name_cells
from passavant_policies.pieces import Piece

CELLS = ("td", "th", "dt", "dd")


@dataclass
class _Table:
    rows: list[dict[int, list[Piece]]] = field(default_factory=list)
    column: int = 0


class Tables:
    def __init__(self) -> None:
        self.cell: list[Piece] | None = None  # where the pieces that come now belong
        self._open: list[_Table] = []
        self._all: list[_Table] = []

    def follow(self, token: Token, tag: str) -> None:
        if tag not in ("table", "dl", "tr", *CELLS):
            return
        self.cell = None
        if tag in ("table", "dl"):
            if token["closing"]:
                del self._open[-1:]
            else:
                self._open.append(_Table())
                self._all.append(self._open[-1])
        elif self._open and not token["closing"]:
            table = self._open[-1]
            if tag in ("tr", "dt") or not table.rows:
                table.rows.append({})
                table.column = 0
            if tag != "tr":
                self.cell = table.rows[-1][table.column] = []
                span = attribute(token, "colspan") if token["attributes"] else ""
                table.column += int(span) if span.isdecimal() and len(span) < 4 else 1

    def name_pieces(self) -> None:
        for table in self._all:
            joined = [_joined(row) for row in table.rows]
            name_cells(joined)
            for row, cells in zip(table.rows, joined, strict=True):
                for column, cell in cells.items():
                    for piece in row[column]:
                        piece.fields = cell.fields


def _joined(row: dict[int, list[Piece]]) -> Row:
    texts = {column: "".join(piece.text for piece in cell).strip() for column, cell in row.items()}
    return {column: Piece(text) for column, text in texts.items() if text}
