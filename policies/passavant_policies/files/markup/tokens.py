"""Tags and their attributes, with their positions, which the standard library's parser doesn't give."""

import re

type Token = re.Match[str]

_NAME = r"[^\W\d][\w:.-]*+"
_ATTRIBUTE = rf"""([:@]?{_NAME})(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"'<>]++)))?"""
ATTRIBUTE = re.compile(_ATTRIBUTE)
UNQUOTED = 4  # the group of a value without quotes
TOKEN = re.compile(
    r"<!--(?P<comment>.*?)(?:-->|\Z)|<!\[CDATA\[(?P<cdata>.*?)(?:]]>|\Z)|<[!?](?P<declaration>[^<>]*+)>"
    rf"|<(?P<closing>/?)(?P<tag>{_NAME})(?P<attributes>(?:\s*+{_ATTRIBUTE})*+)\s*+(?P<empty>/?)>",
    re.DOTALL,
)


def attribute(tag: Token, *names: str) -> str:
    """The value of the first of these attributes that the tag has."""
    values = {name.lower(): "".join(value) for name, *value in ATTRIBUTE.findall(tag["attributes"])}
    return next((values[name] for name in names if name in values), "")
