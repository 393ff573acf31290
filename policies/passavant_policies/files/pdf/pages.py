"""The text of a PDF's pages, and OCR for those that are scans."""

import re
from contextlib import closing

import pypdfium2 as pdfium

from passavant_policies.files.pdf.columns import with_columns
from passavant_policies.files.pictures import OCR_SIDE, can_ocr, recognise
from passavant_policies.files.rendition import Rendition

UNMAPPED = "text in a font that doesn't say what its letters are"

_NO_LETTERS = re.compile(r"[\0\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]{2}")  # one alone is a bullet
_LINE_END_HYPHEN = re.compile(r"[\x02\ufffe]")
_SCAN_SHARE = 0.05  # of a page; a smaller picture is a logo, and isn't worth a second of OCR


def read_pages(data: bytes, out: Rendition, *, drawn: set[int]) -> int:
    """Give the number of pages. `drawn` has the indexes of those whose shapes may be letters."""
    with closing(pdfium.PdfDocument(data)) as document:
        for index in range(len(document)):
            out.section(f"Page {index + 1}")
            with closing(document[index]) as page:
                _read_page(page, out, index in drawn)
        return len(document)


def _read_page(page: pdfium.PdfPage, out: Rendition, drawn: bool) -> None:
    characters = page.get_textpage()
    text = with_columns(characters.get_text_range(errors="replace"), characters).replace("\r\n", "\n")
    out.context.spend(len(text))
    # Such a font shows letters while its codes say something else, which no detector would recognise.
    if unmapped := bool(_NO_LETTERS.search(text)) or _has_unmapped_word(characters):
        out.leave_out(UNMAPPED)
        text = _mapped_only(characters)
    out.show(_LINE_END_HYPHEN.sub("-", text))
    if can_ocr(out.context) and (drawn or unmapped or _is_scan(page)):
        out.text_only = True
        picture = page.render(scale=OCR_SIDE / max(page.get_size()), grayscale=True).to_pil()
        known = set(text.split())
        lines = recognise(picture, out.context).splitlines()
        out.show("\n".join(line for line in lines if not known.issuperset(line.split())))


def _is_unmapped(characters: pdfium.PdfTextPage, index: int) -> bool:
    return bool(pdfium.raw.FPDFText_HasUnicodeMapError(characters.raw, index) == 1)


def _has_unmapped_word(characters: pdfium.PdfTextPage) -> bool:
    every_third = range(0, characters.count_chars() - 1, 3)
    return any(_is_unmapped(characters, at) and _is_unmapped(characters, at + 1) for at in every_third)


def _mapped_only(characters: pdfium.PdfTextPage) -> str:
    """Drop the codes without a meaning: they are a simple cipher of the text, and easily broken."""
    mapped = (at for at in range(characters.count_chars()) if not _is_unmapped(characters, at))
    text = "".join(chr(pdfium.raw.FPDFText_GetUnicode(characters.raw, at)) for at in mapped)
    return "".join(character for character in text if character.isprintable() or character == "\n")


def _is_scan(page: pdfium.PdfPage) -> bool:
    pictures = page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    area = sum(
        (right - left) * (top - bottom) for left, bottom, right, top in (p.get_bounds() for p in pictures)
    )
    return bool(area > _SCAN_SHARE * page.get_width() * page.get_height())
