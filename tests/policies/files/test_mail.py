from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from passavant_policies.files import Unreadable, read_file
from tests.policies.files.samples import EMAIL, STAND_IN, everything, pdf, picture, redacted


def letter(body="Hello", **options):
    message = EmailMessage(policy.SMTP)
    message["From"], message["To"], message["Subject"] = "loans@bank.example", "desk@bank.example", "Dossier"
    message.set_content(body, **options)
    return message


def parsed(data):
    message = message_from_bytes(data, policy=policy.default)
    for part in message.walk():
        assert not part.defects
        assert not any(getattr(value, "defects", ()) for value in part.values())
    return message


@pytest.mark.parametrize("transfer", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
def test_a_body_is_read_through_its_encodings_and_written_back(transfer, charset):
    body = "é" * 22 + f" {EMAIL}"  # quoted-printable breaks the line inside the address
    data = letter(body, cte=transfer, charset=charset).as_bytes()
    assert parsed(redacted(data)).get_content().strip() == body.replace(EMAIL, STAND_IN)


def test_headers_are_decoded_and_stay_valid():
    message = letter()
    message.replace_header("Subject", f"Prêt de {EMAIL} " + "très " * 20)
    message.replace_header("To", f'"Lovelace, Adà" <{EMAIL}>, Désk <desk@bank.example>')
    message["Message-ID"] = f"<{EMAIL}>"
    rewritten = parsed(redacted(message.as_bytes()))
    assert rewritten["Subject"].startswith(f"Prêt de {STAND_IN} très")
    assert STAND_IN in rewritten["To"]
    assert [address.addr_spec for address in rewritten["To"].addresses] == ["desk@bank.example"]
    assert rewritten["From"] == "loans@bank.example"


def test_a_document_attached_becomes_its_text_and_a_clean_one_stays():
    message, clean = letter(), pdf("Rates")
    message.add_alternative(f"<p>{EMAIL}</p>", subtype="html")
    message.add_attachment(pdf(EMAIL), "application", "pdf", filename=f"prêt {EMAIL}.pdf")
    message.add_attachment(clean, "application", "pdf", filename=f"é {EMAIL}.pdf")
    message.add_attachment(letter(EMAIL, cte="base64"))
    data = redacted(message.as_bytes())
    rewritten = parsed(data)
    converted, kept, forwarded = rewritten.iter_attachments()
    assert converted.get_filename() == f"prêt {STAND_IN}.pdf.txt"
    assert STAND_IN in converted.get_content()
    assert (kept.get_filename(), kept.get_content()) == (f"é {STAND_IN}.pdf", clean)
    assert forwarded.get_content().get_content().strip() == STAND_IN
    assert rewritten.get_body(("html",)).get_content().strip() == f"<p>{STAND_IN}</p>"
    assert EMAIL not in everything(read_file(data))


def test_text_outside_the_parts_is_read():
    message = letter()
    message.add_attachment("x")
    message.preamble, message.epilogue = f"before {EMAIL}", f"after {EMAIL}"
    assert redacted(message.as_bytes()).count(STAND_IN.encode()) == 2


def test_a_message_with_a_picture_crosses_as_its_text():
    message = letter(EMAIL)
    message.add_attachment(picture(), "text", "plain", filename="id.txt")
    assert not read_file(message.as_bytes()).in_place
    text = redacted(message.as_bytes()).decode()
    assert "Subject: Dossier" in text
    assert text.endswith("[Left out: a picture]\n")


def test_text_after_the_end_of_base64_is_never_clean():
    assert read_file(letter("Hi!", cte="base64").as_bytes() + EMAIL.encode()).text_only


def test_every_message_of_an_mbox_is_read():
    envelope = b"From desk Sat Jan  2 12:00:00 2027\r\n"
    data = envelope + letter().as_bytes() + envelope + letter(EMAIL, cte="base64").as_bytes()
    assert redacted(data).count(envelope) == 2


def test_a_message_saved_as_utf16_is_read():
    data = letter(EMAIL, cte="base64").as_string().encode("utf-16")
    assert parsed(redacted(data).decode("utf-16").encode()).get_content().strip() == STAND_IN


def test_an_unknown_transfer_encoding_is_refused():
    with pytest.raises(Unreadable, match="transfer encoding"):
        read_file(b"MIME-Version: 1.0\nContent-Transfer-Encoding: x-uuencode\n\nbegin")
