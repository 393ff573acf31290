import base64
import gzip
import hashlib
import json
import random
import string
import unicodedata
import uuid
from urllib.parse import quote

import pytest

from passavant_policies.pieces import Piece

EMAIL, CARD = "ada@example.org", "4111 1111 1111 1111"


def b64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


@pytest.mark.parametrize(
    ("data_class", "written"),
    [
        ("CARD", CARD.translate(str.maketrans("14", "１４"))),
        ("CARD", CARD.translate(str.maketrans("14", "١٤"))),
        ("CARD", CARD.replace(" ", "\u202f")),
        ("CARD", CARD.replace(" ", "\u2011")),
        ("CARD", CARD.replace(" ", "&nbsp;")),
        ("CARD", quote(quote(CARD))),
        ("EMAIL", "\u200b".join(EMAIL)),
        ("EMAIL", EMAIL.replace("a", "\u0430")),
        ("EMAIL", "".join(f"&#{ord(c)};" for c in EMAIL)),
        ("EMAIL", "".join(f"\\u{ord(c):04x}" for c in EMAIL)),
        ("EMAIL", "ada\x1b[1m@example.org"),
        ("PERSON", unicodedata.normalize("NFD", "Hélène Dupré")),
    ],
)
def test_invisible_or_look_alike_characters_do_not_break_a_match(found, data_class, written):
    assert found(f"😀 caf%C3%A9 &amp; thé, merci à {written} !") == [(data_class, written)]


@pytest.mark.parametrize(
    "blob",
    [
        b64(EMAIL),
        b64(f"Écrire à {EMAIL} dès que possible").rstrip("="),
        b64(b64(json.dumps({"to": EMAIL}))),
        b64(f"to {EMAIL} or elsewhere".encode("utf-16")),
        base64.encodebytes(f"{'Some words. ' * 20}{EMAIL}".encode()).decode().strip(),
        f"data:text/plain;charset=utf-8;base64,{b64(EMAIL)}",
    ],
)
def test_data_does_not_hide_in_base64(found, blob):
    assert found(f"Payload {blob} ends") == [("EMAIL", blob)]


def test_a_blob_takes_the_most_severe_class_inside(found):
    blob = b64(f"{EMAIL} password=hunter22")
    assert found(blob) == [("SECRET", blob)]


@pytest.mark.parametrize(
    "blob",
    [
        b64(b"%PDF-1.7\n" + bytes(range(60))),
        b64(gzip.compress(EMAIL.encode(), mtime=0)),
        f"data:image/x-unknown;base64,{b64(bytes(range(128, 160)))}",
        b64(random.Random(1).randbytes(10_000)),
        b64(b64(b64(b64("nothing much to see here")))),
    ],
    ids=["pdf", "gzip", "url", "large", "nested"],
)
def test_what_cannot_be_read_is_never_reported_as_clean(found, blob):
    assert found(blob) == [("UNINSPECTABLE", blob)]


@pytest.mark.parametrize("cut", range(1, len(CARD)))
def test_a_value_split_over_adjacent_parts_is_found_in_each(found, cut):
    hits = found([Piece(f"Pay with {CARD[:cut]}"), Piece(f"{CARD[cut:]} now", continues=True)])
    assert hits == [("CARD", CARD[:cut]), ("CARD", CARD[cut:])]


def test_adjacent_parts_are_also_read_apart(found):
    assert found([Piece("Pay with"), Piece(CARD, continues=True)]) == [("CARD", CARD)]


def test_separate_pieces_do_not_make_a_value(found):
    assert found([Piece(CARD[:9]), Piece(CARD[9:])]) == []


def test_ids_hashes_and_signatures_are_left_alone(found):
    source = random.Random(2)
    for _ in range(1500):
        noise = source.randbytes(256)
        identifier = uuid.UUID(bytes=noise[:16], version=4)
        data = {
            "id": str(identifier),
            "taskId": str(identifier).upper(),
            "traceparent": f"00-{identifier.hex}-{noise[20:28].hex()}-01",
            "digest": hashlib.sha256(noise).hexdigest(),
            "signature": base64.urlsafe_b64encode(noise).decode(),
            "pageToken": b64(json.dumps({"offset": source.randrange(10**6)})),
        }
        assert found(data) == []


def test_ids_without_a_field_are_left_alone(found):
    source = random.Random(3)

    def drawn(alphabet, length):
        return "".join(source.choices(alphabet, k=length))

    for _ in range(500):
        identifier, moment = (
            uuid.UUID(int=source.getrandbits(128)),
            source.randrange(17 * 10**11, 19 * 10**11),
        )
        ids = [
            *(f"task_{identifier}", str(identifier).upper(), identifier.hex[: source.randrange(12, 33)]),
            *(str(moment), f"{moment}000000", f"msg-{moment}", f"req-{source.randrange(10**6)}"),
            f"01{drawn('0123456789ABCDEFGHJKMNPQRSTVWXYZ', 24)}",
            drawn(f"{string.ascii_letters}{string.digits}_-", 21),
            str(source.randrange(10**18, 2**63)),
        ]
        assert found(ids) == []


def test_protocol_values_are_left_alone(found):
    values = [
        *("message/send", "SendStreamingMessage", "ROLE_USER", "application/a2a+json; charset=utf-8", "1.0"),
        *("TASK_STATE_WORKING", "2027-01-02T13:00:00.123Z", "2027-01-02T13:00:00.123456+01:00"),
        *(
            "https://a2a-protocol.org/extensions/traceability/v1",
            "python-httpx/0.28.1",
            "gzip, deflate, zstd",
        ),
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like"
        " Gecko) Chrome/126.0.6478.1 Safari/537.36",
    ]
    assert found(values) == []
    assert [found(value) for value in values] == [[]] * len(values)
