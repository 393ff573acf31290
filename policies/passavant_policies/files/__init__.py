"""The text of a file, wherever the file keeps it, and the way to write it back."""

from passavant_policies.files.formats import read_file
from passavant_policies.files.reading import Reading, Unreadable

__all__ = ["Reading", "Unreadable", "read_file"]
