"""A PDF has no tables, only gaps. Under a heading that names personal data, the wide ones become tabs."""

import pypdfium2 as pdfium

from passavant_policies.files.tables import is_label

MAX_LINE = 200  # characters; a longer line is no row
COLUMN_GAP = 0.7  # of a line's height, where a space is about 0.25


def with_columns(text: str, characters: pdfium.PdfTextPage) -> str:
    """`text` is the whole page, as PDFium gives it. The detector reads lines with tabs as a table."""
    if len(text) != characters.count_chars():  # its offsets are not those of the boxes
        return text
    lines, start, width = text.split("\r\n"), 0, 0
    for number, line in enumerate(lines):
        if width or _may_be_headings(line):
            cells = _cells(line, start, characters)
            if len(cells) != width:
                width = (
                    len(cells)
                    if len(cells) > 1 and _may_be_headings(line) and any(map(is_label, cells))
                    else 0
                )
            if width:
                lines[number] = "\t".join(cells)
        start += len(line) + 2
    return "\r\n".join(lines)


def _may_be_headings(line: str) -> bool:
    return line[:1].isupper() and not line.endswith(".") and not any(map(str.isdigit, line))


def _cells(line: str, start: int, characters: pdfium.PdfTextPage) -> list[str]:
    cells, first = [], 0
    for at in range(1, len(line) - 1) if len(line) <= MAX_LINE else ():
        if line[at] == " ":
            _, bottom, right, top = characters.get_charbox(start + at - 1, loose=True)
            if characters.get_charbox(start + at + 1, loose=True)[0] - right > COLUMN_GAP * (top - bottom):
                cells.append(line[first:at])
                first = at + 1
    return [*cells, line[first:]]
