"""Workbooks: every sheet, hidden or not, and the copies of cells that pivot tables and links keep."""

import re
from collections.abc import Iterator
from functools import lru_cache

from passavant_policies.files.office.numbers import Format, format_for, plain
from passavant_policies.files.office.package import Element, Package, link_id, local, take
from passavant_policies.files.rendition import Rendition

_ESCAPE = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_PRINT_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z])')


def read_workbook(package: Package, out: Rendition) -> None:
    for name, book in package.rooted("workbook"):
        cells, links = _Cells(package, book, out), package.links(name)
        for sheet in book.iter("{*}sheet"):
            out.title(
                "Sheet" if sheet.get("state", "visible") == "visible" else "Hidden sheet",
                sheet.get("name", ""),
            )
            if (tree := links.get(link_id(sheet))) is not None:
                out.table(cells.rows(tree))
        out.section("Cells kept from other workbooks")
        for _, tree in package.rooted("worksheet", "externalLink"):
            for data in tree.iter("{*}sheetData"):
                out.table(cells.rows(data))
            for line in tree.iterfind("{*}headerFooter/*"):
                out.inspect(_PRINT_CODE.sub(" ", take(line)))
        for text in cells.unused_strings():
            out.inspect(text)
    out.section("Comments")
    for _, tree in package.rooted("comments", "ThreadedComments"):
        for comment in tree.iter("{*}text"):
            out.show(take(comment) + _rich_text(comment))
    for name, definition in package.rooted("pivotCacheDefinition"):
        _read_pivot_cache(definition, list(package.links(name).values()), out)


class _Cells:
    def __init__(self, package: Package, book: Element, out: Rendition) -> None:
        self._out = out
        self._strings = [_rich_text(item) for _, tree in package.rooted("sst") for item in tree.iter("{*}si")]
        self._used: set[int] = set()
        from_1904 = any(options.get("date1904") in ("1", "true") for options in book.iter("{*}workbookPr"))
        self._formats: dict[str, Format] = {}
        for _, styles in package.rooted("styleSheet"):
            codes = {code.get("numFmtId"): code.get("formatCode", "") for code in styles.iter("{*}numFmt")}
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                number = style.get("numFmtId", "0")
                self._formats[str(index)] = format_for(int(number), codes.get(number, ""), from_1904)

    def rows(self, sheet: Element) -> Iterator[dict[int, str]]:
        expected = "1"
        for row in sheet.iter("{*}row"):
            if (number := row.get("r", expected)) != expected:
                yield {}  # blank rows are not stored
            expected = str(int(number) + 1)
            cells, column, regular = {}, -1, True
            for cell in row.iterchildren("{*}c", "{*}cell"):
                place = cell.get("r")
                column = max(column + 1, _column(place.rstrip("0123456789")) if place else 0)
                cells[column] = self._text(cell)
                regular = regular and not cell.tail and not cell.text and len(cell) == 0
            yield cells
            if regular and len(row) == len(cells) and not row.text:
                del row[:]  # nothing is left in it, and looking again would double the time

    def unused_strings(self) -> list[str]:
        return [text for index, text in enumerate(self._strings) if index not in self._used]

    def _text(self, cell: Element) -> str:
        value = formula = ""
        for child in list(cell):
            kind = local(child.tag)
            if kind == "is":
                value += _rich_text(child)
            elif kind == "v" and not len(child) and not child.tail:
                value += take(child)
                cell.remove(child)
            elif kind == "f":
                formula = take(child)
        if not value:
            return f"={formula}" if formula else ""
        if '"' in formula or re.search(r"\d{7}|!", formula):  # the rest is references and arithmetic
            self._out.inspect(formula)
        kind = cell.get("t", "n")
        if kind == "s":
            self._used.add(int(value))
            return self._strings[int(value)]
        if kind == "b":
            return {"0": "FALSE", "1": "TRUE"}.get(value, value)
        return self._formats.get(cell.get("s", "0"), plain)(value) if kind == "n" else value


def _rich_text(item: Element) -> str:
    runs = [take(run) for run in item.iter("{*}t") if local(run.getparent().tag) != "rPh"]  # type: ignore[union-attr]
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), "".join(runs))


@lru_cache(1024)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters[:3]))) - 1


def _read_pivot_cache(definition: Element, records: list[Element], out: Rendition) -> None:
    """A pivot table keeps a copy of its source, even after the sheet is deleted."""
    columns = list(definition.iter("{*}cacheField"))
    items = [(column, item) for column in columns for item in column.iterfind("{*}sharedItems/*")]
    items += (pair for tree in records for record in tree for pair in zip(columns, record, strict=False))
    for column, item in items:
        if local(item.tag) in ("s", "n", "d"):
            value = str(item.attrib.pop("v", "")).removesuffix("T00:00:00")
            out.inspect(plain(value) if local(item.tag) == "n" else value, (column.get("name", ""),))
