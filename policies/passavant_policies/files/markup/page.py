"""The pieces of a page: first the text that shows, in order, then attributes and comments."""

import html
import re
from collections.abc import Iterator

from passavant_policies.files.markup.tables import CELLS, Tables
from passavant_policies.files.markup.tokens import ATTRIBUTE, TOKEN, UNQUOTED, Token, attribute
from passavant_policies.files.reading import Texts
from passavant_policies.files.splices import Escape, Splices
from passavant_policies.pieces import Piece

_PLAIN_NAME = re.compile(r"[a-z:-]{1,20}\d?|[A-Z]{1,10}\d?")
_RAW_END = {tag: re.compile(rf"</{tag}\b|\Z", re.IGNORECASE) for tag in ("script", "style")}
_HTML_TAG = re.compile(r"<(?:!doctype html|html|div|p|br|td|dd|li|span|a|b|input|h\d)[\s/>]", re.IGNORECASE)
_INLINE = re.compile(
    "a|abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|nobr|q|s|samp|small|span|strike|strong"
    "|su[bp]|time|tt|u|var|wbr"
)
_FONTS = re.compile(r"""(?:font-family:|(?<=face=["']))(?:[A-Za-z ,'"-]|&quot;){1,200}(?![\w@.])""")
_FIELD_DEPTH = 4  # of the XML elements around a value, the innermost tell what it is

type Fields = tuple[str, ...]


class Page:
    def __init__(self, source: str) -> None:
        self.splices = Splices(source)
        self._html = "xhtml" in source[:500] or bool(
            not source.startswith("<?xml") and _HTML_TAG.search(source)
        )
        self._characters = set(source)
        self._visible: list[str | int] = []
        self._in_line = False
        self._elements: list[str] = []  # the XML elements that are open
        self._tables = Tables()
        self._repeats: dict[tuple[str, Fields], int] = {}
        for token, path in self._read_text():
            self._read_token(token, path)
        self._tables.name_pieces()

    def as_text(self, texts: Texts) -> str:
        parts = (
            item if isinstance(item, str) else re.sub(r"\s+", " ", texts[item]) for item in self._visible
        )
        return "".join(f"{line.strip()}\n" for line in "".join(parts).split("\n") if line.strip())

    def _read_text(self) -> list[tuple[Token, Fields]]:
        """Give the tokens in between, which are read later so that a line's pieces stay neighbours."""
        source, at, tokens = self.splices.source, 0, []
        while token := TOKEN.search(source, at):
            self._text(at, token.start())
            at = token.end()
            if token["cdata"] is not None:
                self._show(token["cdata"], *token.span("cdata"), _in_cdata)
                continue
            tag, opening = (token["tag"] or "").lower(), token["tag"] and not token["closing"]
            if tag:
                self._follow_lines(token, tag)
            if self._html:
                self._tables.follow(token, tag)
            elif opening:
                self._elements.append(attribute(token, "name", "key") or _local(token["tag"]))
            tokens.append((token, self._path()))
            if token["closing"] or token["empty"]:
                del self._elements[-1:]
            elif self._html and tag in _RAW_END:
                end = next(_RAW_END[tag].finditer(source, at)).start()
                for start, stop in _without_fonts(source, at, end) if tag == "style" else [(at, end)]:
                    self.splices.add(Piece(source[start:stop]), start, stop, str)
                at = end
        self._text(at, len(source))
        return tokens

    def _follow_lines(self, token: Token, tag: str) -> None:
        if tag == "br" and self._in_line:
            # An address goes on after a line break. This piece stands nowhere in the source.
            self.splices.pieces.append(Piece("\n", self._path(), continues=True))
            self._visible.append("\n")
        elif not _INLINE.fullmatch(tag if self._html else tag.partition(":")[2]):
            self._in_line = False
            if not (tag in CELLS and token["closing"]):
                self._visible.append("\t" if tag in CELLS and tag != "dt" else "\n")

    def _text(self, start: int, end: int) -> None:
        raw = self.splices.source[start:end]
        if raw.strip() or (raw and self._in_line):
            self._show(html.unescape(raw), start, end, self._escape)

    def _show(self, text: str, start: int, end: int, escape: Escape) -> None:
        piece = Piece(text, self._path(), self._in_line)
        self._visible.append(self.splices.add(piece, start, end, escape))
        self._in_line = True
        if self._tables.cell is not None:
            self._tables.cell.append(piece)

    def _path(self) -> Fields:
        return tuple(self._elements[-_FIELD_DEPTH:])

    def _read_token(self, token: Token, path: Fields) -> None:
        if not token["tag"]:
            kind = "comment" if token["declaration"] is None else "declaration"
            self._add_once(token[kind], (), token.span(kind), str)
            return
        if not _PLAIN_NAME.fullmatch(token["tag"]):
            self._add_once(token["tag"], (), token.span("tag"), _as_name)
        source = self.splices.source
        for found in ATTRIBUTE.finditer(source, *token.span("attributes")):
            name, value = found[1], found.lastindex or 1
            if not _PLAIN_NAME.fullmatch(name):
                self._add_once(name, (), found.span(1), _as_name)
            if value == 1:
                continue
            escape, spans = self._quote if value == UNQUOTED else self._escape_value, [found.span(value)]
            if name in ("style", "face") and value != UNQUOTED:
                spans = list(_without_fonts(source, *found.span(value)))
            for start, end in spans:
                if start < end:
                    self._add_once(
                        html.unescape(source[start:end]),
                        self._fields(token, name, path),
                        (start, end),
                        escape,
                    )

    def _add_once(self, text: str, fields: Fields, span: tuple[int, int], escape: Escape) -> None:
        if (text, fields) in self._repeats:
            self.splices.repeat(self._repeats[text, fields], *span, escape)
        else:
            self._repeats[text, fields] = self.splices.add(Piece(text, fields), *span, escape)

    def _fields(self, token: Token, name: str, path: Fields) -> Fields:
        """What names an attribute's value."""
        if name.lower() in ("value", "content"):
            return path or (attribute(token, "name", "itemprop", "property", "id"),)
        if self._html or name.startswith("xmlns"):
            return (name.removeprefix("data-"),) if name.startswith("data-") else ()
        # The path has the element under its `name` attribute, which its tag has to name in turn.
        return (*path[:-1], _local(token["tag"]), _local(name))

    def _escape(self, text: str, quote: bool = False) -> str:
        """Write as a reference any character that the file's declared encoding may lack."""
        escaped = html.escape(text, quote)
        return re.sub(r"[^\0-~]", lambda c: c[0] if c[0] in self._characters else f"&#{ord(c[0])};", escaped)

    def _escape_value(self, text: str) -> str:
        return self._escape(text, quote=True)

    def _quote(self, text: str) -> str:
        return f'"{self._escape_value(text)}"'


def _without_fonts(source: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The stretches of a style between its lists of fonts, whose names look like people's."""
    for fonts in _FONTS.finditer(source, start, end):
        yield start, fonts.start()
        start = fonts.end()
    yield start, end


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def _as_name(text: str) -> str:
    return "_" + re.sub(r"[^\w.-]", "", text)


def _in_cdata(text: str) -> str:
    return text.replace("]]>", "]]]]><![CDATA[>")
