"""CSV, with commas, semicolons, tabs or bars between the cells."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from passavant_policies.files.context import Context
from passavant_policies.files.reading import Reading
from passavant_policies.files.splices import Splices
from passavant_policies.files.tables import Row, is_label, name_cells
from passavant_policies.files.text import Text
from passavant_policies.pieces import Piece

_SAMPLE_ROWS = 50
# The csv module gives no positions, and untouched cells are to keep their quoting.
_CELLS = {
    separator: re.compile(
        rf'(?: *"(?P<quoted>(?:[^"]++|"")*+)" *|(?P<bare>[^{separator}\r\n]*+))'
        rf"(?P<end>[{separator}]|\r\n?|\n|\Z)"
    )
    for separator in "\t;|,"
}


def read_csv(text: Text, context: Context) -> Reading | None:
    """None if the text is no table, since cutting prose at its commas would cut addresses too."""
    source = text.content
    context.parse(max(map(source.count, _CELLS)) + max(map(source.count, "\r\n")))
    separator = max(_CELLS, key=lambda separator: _fit(source, separator))
    if _fit(source, separator)[0] <= 0.5:
        separator = "\t"  # a single column, whose commas are part of the values
        if not is_label(next(iter(source[:200].splitlines()), "").strip('"')):
            return None

    def quote_if_needed(cell: str) -> str:
        return _quote(cell) if any(mark in cell for mark in f'{separator}"\r\n') else cell

    splices = Splices(source)
    rows: list[Row] = []
    for cells in _rows(source, separator):
        rows.append(row := {})
        for column, cell in enumerate(cells):
            bare = cell["bare"]
            content = cell["quoted"].replace('""', '"') if bare is None else bare
            if content.strip():
                row[column] = piece = Piece(content)
                splices.add(
                    piece, cell.start(), cell.start("end"), _quote if bare is None else quote_if_needed
                )
    name_cells(rows)
    return text.reading(splices.pieces, splices.apply)


def _rows(source: str, separator: str) -> Iterator[list[re.Match[str]]]:
    row = []
    for cell in _CELLS[separator].finditer(source):
        row.append(cell)
        if cell["end"] != separator:
            yield row
            row = []


def _fit(source: str, separator: str) -> tuple[float, int]:
    """How many of the first rows the separator cuts alike, then into how many cells."""
    rows = [row for row in islice(_rows(source, separator), _SAMPLE_ROWS) if row[0][0].strip("\r\n")]
    cut = [row for row in rows if len(row) > 1]
    if len(cut) < 2:
        return 0, 0
    width, alike = Counter(map(len, cut)).most_common(1)[0]
    titles = min(rows.index(cut[0]), 5)
    return (alike + len(cut)) / 2 / (len(rows) - titles), width


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
