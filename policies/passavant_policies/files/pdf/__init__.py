"""PDF. PDFium reads the pages; pypdf parses every object in the file, in use or not, for all the rest."""

from passavant_policies.files.pdf.document import read_pdf

__all__ = ["read_pdf"]
