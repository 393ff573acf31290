"""Which header or label names each cell of a table, whatever the file's format."""

from collections.abc import Sequence
from functools import lru_cache

from passavant_policies.detect import names_personal_field
from passavant_policies.pieces import Piece

_LABEL_CHARACTERS, _LABEL_WORDS = 60, 6  # anything longer is a sentence
_SAYS_NOTHING = {"", "value", "valeur"}

type Row = dict[int, Piece]  # the cells that hold something, by column


def name_cells(rows: Sequence[Row]) -> None:
    """Set each cell's `fields`, from the header above it or the label to its left."""
    filled = [index for index, row in enumerate(rows) if row]
    labelled = lru_cache(4096)(is_label)
    headers: dict[int, tuple[str, ...]] = {}
    personal: list[int] = []  # the columns whose header names personal data
    for index, after in zip(filled, [*filled[1:], None], strict=False):
        row, below = rows[index], {} if after is None else rows[after]
        # Under a header that names personal data, only a blank row lets another table begin.
        if not personal or not rows[index - 1]:
            labels = [column for column, cell in row.items() if labelled(cell.text)]
            if _is_header(row, below, labels, len(headers), titled=not personal):
                headers, personal = {column: _field(cell.text) for column, cell in row.items()}, labels
                continue
        first, left = next(iter(row)), ""
        for column, cell in row.items():
            cell.fields = headers.get(column, ())
            if left and column not in personal and not labelled(cell.text):
                cell.fields = _field(left)
            leads = column == first or "".join(headers.get(column + 1, ())).lower() in _SAYS_NOTHING
            may_label = leads and column not in personal and column + 1 in row
            left = cell.text if (may_label and labelled(cell.text)) or _has_colon(cell) else ""


def is_label(text: str) -> bool:
    """Whether a text is the name of some personal data, as "Date of birth" is."""
    if len(text) > _LABEL_CHARACTERS or text.count(" ") >= _LABEL_WORDS or _is_value(text):
        return False
    return names_personal_field(text)


def _is_header(row: Row, below: Row, labels: list[int], width: int, *, titled: bool) -> bool:
    """`width` is that of the header so far, and `titled` says that it may be only a title."""
    if not below or (width and not labels and (len(row) <= width or width > 2)):
        return False
    if any(map(_has_colon, row.values())) or _is_form(row, below, labels):
        return False
    if not width:
        return len(row) > 1 or len(below) == 1
    worded = not any(_is_value(cell.text) for cell in row.values())
    return worded and (len(labels) > 1 or (titled and len(row) > width))


def _is_form(row: Row, below: Row, labels: list[int]) -> bool:
    """Whether a row reads across, as "Name | Ada" does when "Born | 1815" follows."""
    if not labels or any(column + 1 in labels for column in labels):
        return False
    beside, under = row.get(labels[0] + 1), below.get(labels[0])
    return bool(beside and ((under and is_label(under.text)) or (len(row) == 2 and _is_value(beside.text))))


def _has_colon(cell: Piece) -> bool:
    return cell.text.rstrip().endswith(":")


def _is_value(text: str) -> bool:
    return "@" in text or sum(map(str.isdigit, text)) > len(text) / 2


def _field(text: str) -> tuple[str, ...]:
    return (text.strip().rstrip(": \xa0"),) if len(text) <= _LABEL_CHARACTERS else ()
