"""A page is rewritten in place, unless it holds a picture or another file."""

import re
from base64 import b64decode
from urllib.parse import unquote

from passavant_policies.files.context import Context
from passavant_policies.files.markup.page import Page
from passavant_policies.files.markup.tokens import TOKEN
from passavant_policies.files.reading import Opaque, Reading
from passavant_policies.files.rendition import Rendition
from passavant_policies.files.text import Text

_EMBEDDED = re.compile(
    r"data:(?!text/|application/json)([\w.+/;=-]{0,100});base64,((?:[A-Za-z0-9+/=\r\n]|%[0-9A-F]{2})++)",
    re.IGNORECASE,
)
_DRAWING = re.compile(r"<svg[\s>]|data:image/", re.IGNORECASE)


def read_markup(text: Text, context: Context) -> Reading | None:
    """None if the text has no tag."""
    first = next((token for token in TOKEN.finditer(text.content) if token["tag"]), None)
    if first is None:
        return None
    if first["tag"] == "svg":
        raise Opaque("a picture")
    context.parse(text.content.count("<"))
    page = Page(_EMBEDDED.sub("", text.content))
    splices = page.splices
    has_drawing = _DRAWING.search(splices.source)
    if splices.source == text.content and not has_drawing:
        return Reading(splices.pieces, page.as_text, lambda texts: text.encode(splices.apply(texts)))
    out = Rendition(context)
    out.include(Reading(splices.pieces, page.as_text, text_only=True))
    if has_drawing:
        out.leave_out("a picture")
    for media_type, encoded in dict.fromkeys(_EMBEDDED.findall(text.content)):
        context.count(1)
        out.attach(b64decode(unquote(encoded) + "=="), media_type)
    return out.reading()
