"""Which reader a file goes to."""

from passavant_policies.files.reading import Reading
from passavant_policies.files.text import decode, read_plain


def read_file(data: bytes, media_type: str = "", name: str = "") -> Reading:
    return read_plain(decode(data))
