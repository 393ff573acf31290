import io

import pytest
from reportlab.lib.utils import ImageReader

from passavant_policies.files import Unreadable, read_file
from tests.policies.files.samples import pdf, picture, redacted, saved, word

pytestmark = pytest.mark.services

CARD = "4111 1111 1111 1111"
LINE = f"Please charge my card {CARD} today"


def scanned_pdf():
    image = ImageReader(io.BytesIO(picture(LINE)))
    return pdf("", draw=lambda canvas: canvas.drawImage(image, 20, 500, 560, 80))


def pasted_in_word():
    document = word("See below")
    document.add_picture(io.BytesIO(picture(LINE)))
    return saved(document)


@pytest.mark.parametrize(
    "make", [lambda: picture(LINE), lambda: picture(LINE, "JPEG"), scanned_pdf, pasted_in_word]
)
def test_a_scan_is_read_and_crosses_only_as_text(make):
    assert read_file(make()).text_only
    assert b"Please charge my card [CARD] today" in redacted(make(), value=CARD, stand_in="[CARD]")


@pytest.mark.parametrize("data", [picture(), picture(LINE)[:200]], ids=["no text", "damaged"])
def test_any_other_picture_stays_unreadable(data):
    with pytest.raises(Unreadable, match="picture"):
        read_file(data)
