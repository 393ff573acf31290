"""Documents made by real writers, and ways to look at what was read."""

import io
import zipfile

import docx
import openpyxl
import pptx
from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

from passavant_policies.files import read_file

EMAIL = "ada.lovelace@example.org"
STAND_IN = "[EMAIL_4k7qxd]"


def everything(reading):
    return "\n".join(piece.text for piece in reading.pieces)


def fields_of(reading, text):
    return next(piece.fields for piece in reading.pieces if piece.text == text)


def redacted(data, media_type="", name="", value=EMAIL, stand_in=STAND_IN):
    reading = read_file(data, media_type, name)
    assert value in everything(reading)
    return reading.rewrite([piece.text.replace(value, stand_in) for piece in reading.pieces])


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return document


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def deck(*titles):
    slides = pptx.Presentation()
    slides.core_properties.last_modified_by = ""  # the template has its author's name there
    for title in titles:
        slides.slides.add_slide(slides.slide_layouts[1]).shapes.title.text = title
    return slides


def pdf(*pages, draw=lambda canvas: None, **options):
    canvas = Canvas(io.BytesIO(), **options)
    draw(canvas)
    for text in pages:
        canvas.drawString(72, 720, text)
        canvas.showPage()
    return canvas.getpdfdata()


def picture(text="", kind="PNG"):
    image, file = Image.new("RGB", (1400, 200), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((30, 70), text, fill="black", font=ImageFont.load_default(48))
    image.save(file, kind)
    return file.getvalue()


def archive(members, comment=b""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.comment = comment
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def edited(data, part, old, new):
    """An Office document with a feature that the writer lacks."""
    members = members_of(data)
    assert old.encode() in members[part]
    return archive({**members, part: members[part].replace(old.encode(), new.encode(), 1)})
