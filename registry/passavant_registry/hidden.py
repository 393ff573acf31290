"""Characters that a reader would not see."""

import re
import unicodedata

# Drawn as nothing, though Unicode does not class them as format characters. U+FE0F only styles an emoji.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0\ufe00-\ufe0d\U000e0000-\U000e0fff]")


def is_hidden(character: str) -> bool:
    """Whether a reader would not see it, or it would move other text about."""
    invisible = (
        unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs", "Zl", "Zp") and character not in "\n\r\t"
    )
    return invisible or bool(_BLANK.match(character))


def reveal(text: str) -> str:
    """The text with its hidden characters spelled out, so that it can't drive a terminal."""
    if text.isascii() and text.isprintable():
        return text
    lines = text.replace("\r\n", "\n")
    return "".join(f"<U+{ord(c):04X}>" if is_hidden(c) or c == "\r" else c for c in lines)
