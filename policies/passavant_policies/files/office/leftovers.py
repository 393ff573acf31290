"""What is left in a part once its paragraphs and cells are taken: alt text, links, authors, custom data."""

import re
from base64 import b64decode
from itertools import chain

from passavant_policies.files.office.package import Element, attribute, local
from passavant_policies.files.rendition import SOFTWARE, Rendition

# Sizes, colours, ids, enumerations, cell ranges, times and the addresses of schemas and parts.
_MACHINERY = re.compile(
    r"""[-\d.]{0,1}\d{0,10}(?:\.\d+)?(?:E-?\d+|%|pt)?|\#?[0-9A-Fa-f]{6,8}|[a-z]{1,20}(?:[A-Z][a-z]*|\d{1,3}){0,6}
    |\{?[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}\}?|(?:\$?[A-Z]{1,3}\$?\d{1,7}[: ]?)+|rId\d+
    |(?:\.\./|/)?(?:_?[a-z][A-Za-z]*/)*[a-z][A-Za-z]*\d{0,4}\.(?:xml|bin|xml\.rels)|[0-9A-F]{2,4}
    |\d{4}-\d\d-\d\dT[\d:.]+Z?|[a-z]{2,3}-[A-Z]{2}|application/[\w.+-]+|urn:(?:schemas-)?microsoft[\w:./-]+
    |http://(?:schemas\.(?:openxmlformats\.org|microsoft\.com)|purl\.(?:oclc\.)?org|www\.w3\.org)/[\w./#-]+""",
    re.VERBOSE,
)
# Fonts and styles have names like people's and places': Lucida Grande, Sylfaen, Hyperlink Char.
_TYPOGRAPHY = {
    "rFonts",
    "rFont",
    "font",
    "altName",
    "panose1",
    "latin",
    "ea",
    "cs",
    "sym",
    "buFont",
    "mathFont",
}
_TYPOGRAPHY |= {"lsdException", "pStyle", "rStyle", "tblStyle", "basedOn", "link", "next", "cellStyle"}
_TYPOGRAPHY |= {"style", "theme", "clrScheme", "fontScheme", "fmtScheme", "cnfStyle", "sig", "lvlText"}
_AUTHORS = {"author", "creator", "lastModifiedBy", "Manager", "userName", "refreshedBy"}
_PEOPLE = {"cmAuthor", "author", "person", "userInfo"}  # elements whose name is a person's
_PROSE = {"descr", "title", "tooltip", "display", "text", "prompt", "error", "category", "identifier"}
_BLOB = re.compile(r"[A-Za-z0-9+/\s]{200,}={0,2}\s*")


def read_leftovers(tree: Element, out: Rendition, *, custom: bool) -> None:
    """In a `custom` part, which is a program's own data, nothing is taken for machinery."""
    seen: set[tuple[str, str, str]] = set()
    for element in chain(tree.iter(), tree.itersiblings(), tree.itersiblings(preceding=True)):
        tag = local(element.tag)
        pairs = element.items() if tag and (custom or not _is_typography(element, tag)) else []
        for key, value in (*pairs, ("", element.text), ("", element.tail)):
            if not isinstance(value, str) or (known := (tag, str(key), value)) in seen:
                continue
            fields = _fields(element, tag, local(key), custom)
            if not fields:
                seen.add(known)
            if _BLOB.fullmatch(value) and " " not in value.strip():
                out.attach(b64decode(value + "=="))
            elif fields or (local(key) or tag) in _PROSE or not _MACHINERY.fullmatch(value):
                out.inspect(value, fields)


def _is_typography(element: Element, tag: str) -> bool:
    parent = element.getparent()
    return tag in _TYPOGRAPHY or (tag == "name" and parent is not None and local(parent.tag) in _TYPOGRAPHY)


def _fields(element: Element, tag: str, key: str, custom: bool) -> tuple[str, ...]:
    if custom:
        path = [local(ancestor.tag) for ancestor, _ in zip(element.iterancestors(), range(3), strict=False)]
        return tuple(filter(None, (*reversed(path), tag, key)))
    if (key or tag) in _AUTHORS or (tag in _PEOPLE and key in ("name", "displayName")):
        return ("author",)
    if tag in SOFTWARE:
        return (tag,)
    if tag == "docVar" and key == "val":
        return (attribute(element, "name"),)
    if not key and (parent := element.getparent()) is not None and local(parent.tag) == "property":
        return (attribute(parent, "name"),)
    return ()
