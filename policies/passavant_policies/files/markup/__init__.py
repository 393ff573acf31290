"""HTML and XML. Whatever is not plainly a tag counts as text, so no character goes unread."""

from passavant_policies.files.markup.document import read_markup

__all__ = ["read_markup"]
