"""Readers and the detector together."""

import re
from datetime import date
from email import message_from_bytes, policy

import pytest

from passavant_policies.preview import preview_file
from tests.policies.files.samples import archive, deck, pdf, saved, word, workbook

CLEAN = "Fixed rates rose by 0.25 points this quarter."
ROWS = [["Product", "Rate", "From"], ["Fixed 30", 6.125, date(2026, 3, 1)]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pdf(CLEAN),
        lambda: pdf(CLEAN, draw=lambda canvas: canvas.acroForm.textfield(name="term", value="30 years")),
        lambda: pdf(CLEAN, draw=lambda canvas: canvas.setProducer("LibreOffice 24.2.7.2")),
        lambda: saved(word(CLEAN)),
        lambda: saved(workbook(*ROWS)),
        lambda: saved(deck(CLEAN)),
        lambda: archive({"rates.txt": CLEAN, "rates.xlsx": saved(workbook(*ROWS))}),
        lambda: f'<!DOCTYPE html><html><meta name="viewport" content="width=9"><p>{CLEAN}</html>'.encode(),
        lambda: b"""<p style="font-family: 'Lucida Grande', Georgia"><font face="Cambria, serif">Rates""",
    ],
    ids=["pdf", "form", "producer", "docx", "xlsx", "pptx", "zip", "html", "fonts"],
)
def test_a_clean_document_crosses_untouched(make):
    data = make()
    preview = preview_file(data)
    assert [preview.pieces[hit.piece] for hit in preview.hits] == []
    assert preview.crossing == data


def test_a_date_of_birth_stored_as_a_number_is_redacted_and_another_date_is_not():
    data = saved(workbook(["Date of birth", "Signed"], [date(1985, 3, 14), date(2026, 3, 1)]))
    crossing = preview_file(data).crossing.decode()
    assert "1985" not in crossing
    assert "2026-03-01" in crossing


def test_an_email_is_still_an_email():
    lines = [
        b'From: "Lovelace, Ada" <ada@example.org>',
        b"Message-ID: <1@mail.example.org>",
        b"Subject: =?utf-8?q?Carte_4111_1111_1111_1111_d=C3=A9bit=C3=A9e?=",
        b"\nCall 415-555-0132\n",
    ]
    crossing = preview_file(b"\n".join(lines)).crossing
    message = message_from_bytes(crossing, policy=policy.default)
    assert not [value for value in message.values() if value.defects]
    assert re.fullmatch(r"Carte \[CARD_\w+] débitée", message["Subject"])
    assert re.fullmatch(r"Call \[PHONE_\w+]\n", message.get_content())
    assert b"@" not in crossing


def test_a_card_split_by_inline_tags_is_redacted_in_place():
    crossing = preview_file(b"<p>Card <b>4111 1111</b> <i>1111 1111</i>.</p>").crossing.decode()
    assert "1111" not in crossing
    assert crossing.startswith("<p>Card <b>[CARD_")
