"""DOCX, XLSX and PPTX.

The readers of paragraphs and sheets take their text out of each part's tree. Whatever is left in any
part is then inspected too, so a feature that no reader knows hides nothing.
"""

from passavant_policies.files.office.document import read_package

__all__ = ["read_package"]
