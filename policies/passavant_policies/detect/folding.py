"""One byte for each character, so that patterns stay ASCII and offsets stay those of the text."""

import sys
import unicodedata

import numpy as np

EDGE = "\x1e"  # stands between two texts; no value crosses it
INVISIBLE = 0x01
FOREIGN = range(0x80, 0xA0)  # letters of other scripts share the bytes that Latin-1 leaves unused

_ALIKE = dict(
    zip(
        "АВЕКМНОРСТХІЈЅаеорсухіјѕΑΒΕΖΗΙΚΜΝΟΡΤΥΧονıłŁđĐħĦœŒ‘’‚ʼ´′“”„«»€£¥•●⁄−º\x85\u2028\u2029",
        "ABEKMHOPCTXIJSaeopcyxijsABEZHIKMNOPTYXovilLdDhHoO''''''\"\"\"\"\"$$$**/-°\n\n\n",
        strict=True,
    )
)
_PLAIN = dict(zip("ÆæØøÐðÞþß", "AaOoDdTts", strict=True))
_FOLDED = np.zeros(sys.maxunicode + 1, np.uint8)  # filled as characters are met; untouched pages cost nothing


def _fold_character(character: str) -> int:
    character = _ALIKE.get(character, character)
    category = unicodedata.category(character)
    if character in "\t\n\r\f\x1e°" or " " <= character <= "~":
        return ord(character)
    if category in ("Cc", "Cf", "Mn", "Me"):
        return INVISIBLE
    if category == "Nd":
        return ord(str(unicodedata.digit(character)))
    if category[0] == "L" and "À" <= character <= "ÿ":
        return ord(character)
    if category == "Pd":
        return ord("-")
    if category[0] == "Z":
        return ord(" ")
    base = unicodedata.normalize("NFKD", character)[0]
    if "!" <= base <= "~" and category != "So":
        return ord(base)
    return FOREIGN[ord(character.lower()[0]) % len(FOREIGN)] if category[0] == "L" else ord("~")


def _unaccent(byte: int) -> int:
    letter = _PLAIN.get(chr(byte), chr(byte))
    return ord(unicodedata.normalize("NFD", letter)[0]) if byte >= 0xC0 else byte


_FROM_LATIN_1 = bytes(_fold_character(chr(code)) for code in range(256))
UNACCENTED = bytes(map(_unaccent, range(256)))
# Letters and digits in lower case, and a space for everything else.
SPACED = bytes(b if bytes([b]).isalnum() or b in FOREIGN else ord(" ") for b in UNACCENTED.lower())


def fold(text: str) -> bytes:
    """Latin-1, with every digit, space, dash, quote and look-alike letter in its plain form."""
    try:
        return text.encode("latin-1").translate(_FROM_LATIN_1)
    except UnicodeEncodeError:
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    folded = _FOLDED.take(codes).tobytes()
    if 0 in folded:
        for character in set(text):
            _FOLDED[ord(character)] = _fold_character(character)
        folded = _FOLDED.take(codes).tobytes()
    return folded


def plain_words(text: str) -> list[bytes]:
    """The words of a text, without case, accents or punctuation."""
    return fold(text).translate(SPACED, bytes([INVISIBLE])).split()
