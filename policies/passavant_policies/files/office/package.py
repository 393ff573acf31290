"""The parts of an Office document, and the links between them."""

import posixpath
from functools import lru_cache

from lxml import etree

from passavant_policies.files.archive import Members
from passavant_policies.files.context import Context
from passavant_policies.files.reading import Unreadable

type Element = etree._Element


class Package:
    def __init__(self, members: Members, context: Context) -> None:
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
        self.trees: dict[str, Element] = {}
        self.others: Members = []
        for name, data in members:
            if name.endswith((".xml", ".rels", ".vml")) and name not in self.trees:
                context.parse(data.count(b"<") - data.count(b"</"))
                try:
                    self.trees[name] = etree.fromstring(data, parser)
                except etree.XMLSyntaxError:
                    if not name.endswith(".vml"):  # Excel's own VML is not always well formed
                        raise
                    self.others.append((name, data))
            elif data:
                self.others.append((name, data))
        if any(tree.getroottree().docinfo.internalDTD for tree in self.trees.values()):
            raise Unreadable("an Office document with a DTD")

    def rooted(self, *kinds: str) -> list[tuple[str, Element]]:
        """The parts whose outermost element has one of these names."""
        return [(name, tree) for name, tree in self.trees.items() if local(tree.tag) in kinds]

    def links(self, name: str) -> dict[str, Element]:
        """The parts that a part points to, by the link's id."""
        folder, file = posixpath.split(name)
        links = self.trees.get(posixpath.join(folder, "_rels", f"{file}.rels"))
        targets = {
            link.get("Id", ""): posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:]
            for link in ([] if links is None else links.iter("{*}Relationship"))
        }
        return {key: self.trees[target] for key, target in targets.items() if target in self.trees}


@lru_cache(4096)
def local(name: object) -> str:
    """A name without its namespace, which differs between the strict and the usual formats."""
    return name.rpartition("}")[2] if isinstance(name, str) else ""


def attribute(element: Element | None, name: str) -> str:
    pairs = [] if element is None else element.items()
    return next((str(value) for key, value in pairs if local(key) == name), "")


def link_id(element: Element) -> str:
    return next((str(value) for key, value in element.items() if str(key).endswith("}id")), "")


def take(element: Element) -> str:
    """An element's text, which leaves the tree so that it is read only once."""
    text, element.text = element.text, None
    return text or ""
