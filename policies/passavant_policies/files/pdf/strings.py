"""The strings in a PDF's objects: form fields, annotations, properties, outlines, links and scripts."""

import re
from typing import Any

from pypdf.generic import ByteStringObject, IndirectObject, NameObject, TextStringObject

from passavant_policies.files.rendition import SOFTWARE, Rendition
from passavant_policies.files.tables import is_label
from passavant_policies.files.text import strings_in

# Digests, colour tables, and the descriptions of fonts.
_MACHINERY = {
    "/ID",
    "/CheckSum",
    "/DA",
    "/DS",
    "/Registry",
    "/Ordering",
    "/FontFamily",
    "/CharSet",
    "/Panose",
}
_DATE = re.compile(r"D:\d{4,14}[-+Z\d']{0,7}")
_PLAIN_NAME = re.compile(r"/(?:[A-Z]{6}\+.*|[\w.+,-]*)")
_MAX_PARENTS = 8


def show_annotations(objects: list[Any], out: Rendition) -> None:
    dictionaries = [found for found in objects if isinstance(found, dict)]
    out.section("Form fields")
    for field in dictionaries:
        if "/T" in field and (value := _value(field)) not in ("", "Off"):
            names = _names(field)
            out.pair(names[-1] if names else "", value, names)
    out.section("Comments")
    for note in dictionaries:
        if "/Rect" in note:
            out.show(_string(note, "/Contents"))


def show_properties(properties: Any, out: Rendition) -> None:
    out.section("Properties")
    for key in properties or ():
        if key[1:] not in SOFTWARE and not _DATE.fullmatch(text := _string(properties, key)):
            out.pair(key[1:], text, _fields(properties, key))


def inspect_strings(found: Any, out: Rendition, holder: Any = None, key: str = "") -> None:
    """Inspect all that an object holds directly. What it refers to has its own turn."""
    if isinstance(found, dict):
        for inner, value in dict.items(found):
            inspect_strings(inner, out)
            if inner not in _MACHINERY:
                inspect_strings(value, out, found, inner)
    elif isinstance(found, list):
        if not (found and found[0] == "/Indexed"):
            for value in found:
                inspect_strings(value, out, holder, key)
    elif isinstance(found, ByteStringObject):
        out.inspect(strings_in(found))
    elif isinstance(found, TextStringObject):
        if not _DATE.fullmatch(found):
            out.inspect(str(found), _fields(holder, key))
    elif isinstance(found, NameObject):
        is_font = key in ("/BaseFont", "/FontName")
        if not is_font and (not _PLAIN_NAME.fullmatch(found) or re.search(r"\d{3}\D?\d\d\D?\d{4}", found)):
            out.inspect(found[1:])


def _fields(holder: Any, key: str) -> tuple[str, ...]:
    if key in ("/V", "/DV"):
        return _names(holder)
    if key == "/Author" or (key == "/T" and "/Rect" in holder and holder.get("/Subtype") != "/Widget"):
        return ("author",)
    name = key[1:]  # of a custom property, such as /Passport, unless it is one of the format's own
    return (name,) if name in SOFTWARE or (name != "Name" and len(name) > 2 and is_label(name)) else ()


def _names(field: Any) -> tuple[str, ...]:
    """A field's name within its parents'. Forms with names such as f1_01 say more in the tooltip."""
    tooltip = _string(field, "/TU")
    names: list[str] = []
    for _ in range(_MAX_PARENTS):
        if not isinstance(field, dict):
            break
        names[:0] = filter(None, _string(field, "/T").split("."))
        field = _resolve(field.get("/Parent"))
    if tooltip and not (names and is_label(names[-1])):
        names.append(tooltip)
    return tuple(names)


def _value(field: Any) -> str:
    value = _resolve(field.get("/V"))
    return value[1:] if isinstance(value, NameObject) else _string(field, "/V")


def _string(holder: Any, key: str) -> str:
    value = _resolve(holder.get(key))
    if isinstance(value, ByteStringObject):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, TextStringObject) else ""


def _resolve(value: Any) -> Any:
    return value.get_object() if isinstance(value, IndirectObject) else value
