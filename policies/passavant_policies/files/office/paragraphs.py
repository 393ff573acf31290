"""Paragraphs and tables, which Word, PowerPoint, charts and drawings write alike."""

from passavant_policies.files.office.package import Element, attribute, local, take
from passavant_policies.files.rendition import Rendition

_MARKS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_RUN_CONTENT = [f"{{*}}{name}" for name in ("t", "delText", "instrText", "delInstrText", *_MARKS)]


def read_blocks(element: Element, out: Rendition) -> None:
    for block in list(element.iter("{*}p", "{*}tbl")):
        if local(block.tag) == "tbl":
            out.table([_row(row, out) for row in _own(block, "tr")])
        else:
            out.show(_paragraph(block, out), _label(next(block.iterancestors("{*}sdt"), None)))


def _own(parent: Element, name: str) -> list[Element]:
    """Descendants of a name, but not those of a nested table."""
    wanted, fence = f"{{*}}{name}", parent.tag
    return [child for child in parent.iter(wanted) if next(child.iterancestors(fence), None) is parent]


def _row(row: Element, out: Rendition) -> dict[int, str]:
    cells, column = {}, 0
    for cell in _own(row, "tc"):
        lines = [_paragraph(paragraph, out) for paragraph in _own(cell, "p")]
        cells[column] = "\n".join(filter(None, lines))
        column += int(attribute(cell.find("{*}tcPr/{*}gridSpan"), "val") or 1)
    return cells


def _paragraph(paragraph: Element, out: Rendition) -> str:
    """Join the runs, which split words anywhere, and inspect what the reader of the page doesn't see."""
    for control in paragraph.iter("{*}sdt"):
        if label := _label(control):
            out.inspect("".join(node.text or "" for node in control.iter("{*}t")), label)
    now, before, code = [], [], []
    has_boxes = paragraph.find(".//{*}p") is not None
    deleted = False
    for node in paragraph.iter(*_RUN_CONTENT):
        if has_boxes and next(node.iterancestors("{*}p")) is not paragraph:
            continue
        kind = local(node.tag)
        if kind.endswith("nstrText"):
            code.append(take(node))
            continue
        if kind == "tab" and node.keys():  # a tab stop's position
            continue
        text = _MARKS.get(kind) or take(node)
        node.tag = "taken"  # a table's paragraphs come up twice
        deleted |= kind == "delText"
        if kind != "delText":
            now.append(text)
        if kind == "delText" or next(node.iterancestors("{*}ins"), None) is None:
            before.append(text)
    out.inspect("".join(code))
    if deleted:
        out.inspect("".join(before))
    return "".join(now).strip()


def _label(control: Element | None) -> tuple[str, ...]:
    """The title of a content control, Word's form field."""
    if control is None or control.find("{*}sdtPr/{*}showingPlcHdr") is not None:
        return ()
    title = attribute(control.find("{*}sdtPr/{*}alias"), "val") or attribute(
        control.find("{*}sdtPr/{*}tag"), "val"
    )
    return (title,) if title else ()
