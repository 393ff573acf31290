"""What the words just before a number say that it is."""

import re

from passavant_policies.detect.folding import SPACED
from passavant_policies.detect.rules.rule import Match

REACH = 28  # characters


def _labels(nouns: str) -> frozenset[bytes]:
    """Each noun as it may end a label or a key in camel case: order, orders, orderId."""
    endings = ("", "s", "id", "ids", "no", "number")
    return frozenset(f"{noun}{ending}".encode() for noun in nouns.split() for ending in endings)


# Numbers of these can have any shape, and even pass a checksum.
GOODS = _labels("""
    order invoice tracking parcel shipment sku serial imei isbn ean upc gtin siret siren part batch lot po
    commande facture colis suivi serie barcode trace timestamp model item product produit article rcs""")
REFERENCES = GOODS | _labels("""
    ref reference ticket case claim policy dossier contrat sinistre transaction txn build run job seed code
    quote devis confirmation booking loan pret request total amount montant volume count version""")
_BETWEEN = frozenset(b"number numero num no nr n id is was of est".split())


def announced_by(labels: frozenset[bytes], text: bytes, start: int) -> bool:
    lead = text[max(0, start - REACH) : start]
    if lead.endswith(b"\n") and not lead.rstrip().endswith(b":"):
        return False  # a line of its own, as under a signature
    words = lead.translate(SPACED).split()
    while words and words[-1] in _BETWEEN:
        words.pop()
    return bool(words) and words[-1] in labels


def follows(pattern: re.Pattern[bytes], match: Match) -> bool:
    return pattern.search(match.string, max(0, match.start() - REACH), match.start()) is not None
