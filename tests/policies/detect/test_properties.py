import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passavant_policies.detect.tagger import BLOCK
from passavant_policies.pieces import Piece

FRAGMENTS = [
    *(
        "ada@example.org",
        "4111 1111 1111 1111",
        "Maria Gonzalez",
        "12 High Street",
        "password",
        "ssn",
        "name",
    ),
    *(
        "%40",
        "%C3%A9",
        "%ff",
        "&#0;",
        "&amp;",
        "&bogus;",
        "\\u0000",
        "\\ud83d",
        "\\n",
        '\\"',
        "\u200b",
        "\u0301",
    ),
    *(
        "\x1e",
        "\0",
        "\x1b[0m",
        "[EMAIL_4k7qxd]",
        "••••",
        "YWRhQGV4YW1wbGUub3Jn",
        "data:;base64,",
        "ж",
        "219099999",
    ),
    *" \n\t,;|:={}[]<>\"'-.",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=14).map("".join)
fields = st.lists(st.sampled_from(["applicant", "name", "value", "ssn", "password", "", "é"]), max_size=3)
messages = st.lists(st.builds(Piece, texts, fields.map(tuple), st.booleans()), max_size=5)


@settings(max_examples=600)
@given(messages)
def test_hits_are_sorted_apart_and_inside_their_piece(detector, pieces):
    hits = detector.scan(pieces)
    assert all(0 <= hit.start < hit.end <= len(pieces[hit.piece].text) for hit in hits)
    assert all((a.piece, a.end) <= (b.piece, b.start) for a, b in pairwise(hits))


@settings(max_examples=300)
@given(texts, texts)
def test_a_value_is_covered_whatever_stands_around_it(detector, before, after):
    start = len(before) + 3
    hits = detector.scan([Piece(f"{before} ~ 5555-5555-5555-4444 ~ {after}")])
    assert any(hit.start <= start and hit.end >= start + 19 for hit in hits)


def test_placeholders_are_no_findings_even_in_telling_fields(found):
    data = {"email": "[EMAIL_4k7qxd]", "card": "•••• 4242", "password": "••••", "surname": "[PERSON_mariaa]"}
    assert found([data, "password: [SECRET_abc234], born [DATE_OF_BIRTH_222222] on 3 May 2020"]) == []


def test_dots_do_not_hide_the_number_after_them(found):
    assert found("•••• 4111 1111 1111 1111") == [("CARD", "4111 1111 1111 1111")]


@pytest.mark.parametrize("words", range(BLOCK - 8, BLOCK + 1))
def test_a_name_is_found_across_the_blocks_of_a_long_text(found, words):
    assert found("so " * words + "please ask Maria Gonzalez today") == [("PERSON", "Maria Gonzalez")]


def test_threads_can_share_a_detector(found):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(found, ["ada@example.org, " * 200] * 40)
    assert {len(result) for result in results} == {200}


def test_scanning_starts_no_threads():
    program = (
        "import psutil; from passavant_policies.detect import Detector; from"
        " passavant_policies.pieces import Piece;"
        "Detector().scan([Piece('Ask Maria ' * 9999)]); print(psutil.Process().num_threads())"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1\n"


@pytest.mark.parametrize("filler", ["x", " ", "1 ", "é"])
def test_where_a_value_falls_in_the_text_does_not_matter(found, filler):
    """hyperscan works on blocks of up to 64 bytes, and has missed matches at their edges."""
    text = (
        "; ada@example.org; 219-09-9999; passport X1234567; 9 Elm"
        " Road; postgres://a:b4d-pw@h; 203.0.113.9; pin=1234"
    )
    for length in range(130):
        assert len(found(filler * length + text)) == 7
