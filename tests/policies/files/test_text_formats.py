import csv
import io
import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passavant_policies.files import Unreadable, read_file
from tests.policies.files.samples import EMAIL, STAND_IN, everything, fields_of, picture, redacted

LABELS = ["text/plain", "text/csv", "text/html", "application/json", "message/rfc822", "image/png", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("start", ["Chère Hélène, 5 € ", "é" + "3fa9" * 16 + " "])
def test_text_is_rewritten_in_its_own_encoding(encoding, start):
    assert redacted(f"{start}{EMAIL}\r\n".encode(encoding)) == f"{start}{STAND_IN}\r\n".encode(encoding)


def test_utf16_without_a_mark_is_read_if_the_label_says_so_and_else_refused():
    data = EMAIL.encode("utf-16-le")
    assert redacted(data, "text/plain; charset=UTF-16LE") == STAND_IN.encode("utf-16-le")
    with pytest.raises(Unreadable, match="unknown encoding"):
        read_file(data)


def test_a_stray_nul_does_not_make_an_export_binary():
    assert redacted(f"exported from the loans table\0 {EMAIL}".encode()).endswith(f"\0 {STAND_IN}".encode())


def test_a_stand_in_that_the_encoding_lacks_turns_the_file_into_marked_utf8():
    data = f"Привет {EMAIL}".encode("koi8-r")
    assert redacted(data, "text/plain; charset=koi8-r", stand_in="••••") == "Привет ••••".encode("utf-8-sig")


@pytest.mark.parametrize("charset", ["utf-16", "utf-16le", "cp500", "utf-7", "base64", "nonsense"])
def test_a_false_charset_hides_nothing(charset):
    assert EMAIL in everything(read_file(f"to {EMAIL}!".encode(), f"text/plain; charset={charset}"))


@pytest.mark.parametrize(
    "data",
    [
        b"\x00\x01\x02" * 9,
        b"\x1f\x8b\x08\x00",
        rb"{\rtf1 H\'e9l\'e8ne}",
        picture(),
        b'<svg><path d="M1"/></svg>',
    ],
)
def test_an_unknown_type_or_picture_labelled_as_text_is_never_clean(data):
    with pytest.raises(Unreadable):
        read_file(data, "text/plain", "notes.txt")


FRAGMENTS = [
    "<a ",
    "<b>",
    "</b>",
    ">",
    "<",
    "<!--",
    "-->",
    '"',
    "'",
    "=",
    ",",
    ";",
    "\n",
    "\r\n",
    " ",
    "{",
    "}",
    "[",
    "]",
]
FRAGMENTS += [
    "<script>",
    "<?x ",
    "<![CDATA[",
    "From: ",
    "x",
    "é",
    ":",
    "<td>",
    "<table>",
    "<br>",
    "\t",
    "&amp;",
]
SURROUNDINGS = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


@settings(max_examples=400)
@given(SURROUNDINGS, SURROUNDINGS, st.sampled_from(LABELS))
def test_no_label_or_surroundings_hide_a_value(before, after, label):
    rewritten = redacted(f"{before} {EMAIL} {after}".encode(), label)
    assert EMAIL.encode() not in rewritten


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("title", ["", "Clients of the branch\r\n\r\n"])
def test_csv_cells_are_named_by_their_header_and_keep_their_spelling(separator, title):
    rows = ['name,"note",dob', f'"Lovelace","say ""hi""\nto {EMAIL}",1815-12-10', "", "Babbage,,1791-12-26"]
    source = (title + "\r\n".join(rows)).replace(",", separator)
    reading = read_file(source.encode(), name="Clients.CSV")
    assert fields_of(reading, "1791-12-26") == ("dob",)
    assert fields_of(reading, "Lovelace") == ("name",)
    assert redacted(source.encode(), "text/csv").decode() == source.replace(EMAIL, STAND_IN)


def test_a_csv_cell_is_quoted_when_its_new_text_needs_it():
    rewritten = redacted(f"a,b\n{EMAIL},2\n".encode(), "text/csv", stand_in='x,"y')
    assert list(csv.reader(io.StringIO(rewritten.decode()))) == [["a", "b"], ['x,"y', "2"]]


@pytest.mark.parametrize(
    ("source", "value", "field"),
    [
        ("Name,Ada\nDate of birth,1815-12-10\nLoan,250000\n", "1815-12-10", "Date of birth"),
        ("Name,Ada\nDate of birth,1815-12-10\nLoan,250000\n", "Ada", "Name"),
        ("Field,Value\nLoan,250000\nDate of birth,1815-12-10\n", "1815-12-10", "Date of birth"),
        ("Report,Q3,\nid,dob,plan\n1,1815-12-10,gold\n", "1815-12-10", "dob"),
        ("sku,price,stock\nA,1,2\n\nname,dob,plan\nAda,1815-12-10,gold\n", "1815-12-10", "dob"),
        ("id,contact by,order\n1,phone,4155550132\n2,email,4155550133\n", "4155550132", "order"),
        ("Name:,Ada,,Passport:,X1234567\nLoan:,1\n", "X1234567", "Passport"),
        ("Name,Ada,,Passport,X1234567\nDOB,1815-12-10,,Term,30\n", "X1234567", "Passport"),
        ("dob\n1815-12-10\n1791-12-26\n", "1791-12-26", "dob"),
        ("Prénom;Solde;Ville\nAda;1,5;Lyon, Rhône\nBob;2,5;Nice, Alpes\n", "Bob", "Prénom"),
    ],
)
def test_a_cell_is_named_by_whichever_of_header_and_label_applies(source, value, field):
    assert fields_of(read_file(source.encode(), "text/csv"), value) == (field,)


def test_prose_labelled_as_csv_is_not_cut_at_its_commas():
    source = "Dear all\nWrite to 12 High Street, Leeds\nThanks\nBye"
    assert everything(read_file(source.encode(), "text/csv")) == source


def test_json_stays_valid_and_keeps_exact_numbers():
    source = f'{{\n  "{EMAIL}": {{\n    "rate": 1.10,\n    "card": 4111111111111111\n  }}\n}}\n'
    assert fields_of(read_file(source.encode()), "4111111111111111") == (EMAIL, "card")
    assert redacted(source.encode("utf-16")).decode("utf-16") == source.replace(EMAIL, STAND_IN)
    assert json.loads(redacted(b'{"card": 4111}', value="4111")) == {"card": STAND_IN}


def test_json_lines_are_rewritten_line_by_line():
    rewritten = redacted(f'{{"a": "{EMAIL}"}}\n{{"a": 2}}\n'.replace("@", r"\u0040").encode())
    assert [json.loads(line) for line in rewritten.splitlines()] == [{"a": STAND_IN}, {"a": 2}]


def test_a_repeated_json_key_hides_nothing():
    assert EMAIL.encode() not in redacted(f'{{"a": "{EMAIL}", "a": "x"}}'.encode(), "application/json")


@pytest.mark.parametrize(
    "page",
    [
        "<p>Write to {}.</p>",
        '<a href="mailto:{}">us</a>',
        "<p title='{}'>us</p>",
        "<p>us<!-- {} --></p>",
        '<p style="font-family: Lucida, {}">us</p>',
        "<style>p {{ font-family: Lucida; content: '{}' }}</style><p>us",
        '<p>us</p><script>if (a<b && c) send("{}")</script>',
        "<?xml version='1.0'?><a><![CDATA[{}]]></a>",
    ],
)
def test_markup_is_rewritten_in_place(page):
    assert redacted(page.format(EMAIL).encode()).decode() == page.format(STAND_IN)


def test_html_entities_are_read_and_the_new_text_is_escaped():
    page = f"<p class=x>R&amp;D {EMAIL.replace('@', '&#64;')}</p><input value={EMAIL}>"
    assert redacted(page.encode(), stand_in="• <1>") == (
        b'<p class=x>R&amp;D &#8226; &lt;1&gt;</p><input value="&#8226; &lt;1&gt;">'
    )


def test_a_value_split_by_inline_tags_is_one_run_of_pieces():
    reading = read_file(b'<p>Intro</p><p><b title="t">4111</b> <i>1111</i><br>1111</p><p>End</p>')
    runs = "".join(("" if piece.continues else "|") + piece.text for piece in reading.pieces)
    assert runs == "|Intro|4111 1111\n1111|End|t"


def test_html_tables_lists_and_inputs_name_their_values():
    page = """<table><tr><th colspan=2>Plan<th>DOB<tr><td>a<td>b<td><b>1815-12-10</b></table>
    <dl><dt>Passport<dd>X1234567</dl><input name="ssn" value="078051120">"""
    reading = read_file(page.encode())
    values = ["1815-12-10", "X1234567", "078051120"]
    assert [fields_of(reading, value) for value in values] == [("DOB",), ("Passport",), ("ssn",)]


def test_xml_elements_name_their_values_and_it_stays_well_formed():
    source = (
        f'<loan><applicant mail="{EMAIL}"><name>Ada</name><x/><dob>1815</dob></applicant></loan>'.encode()
    )
    assert fields_of(read_file(source), "1815") == ("loan", "applicant", "dob")
    assert ElementTree.fromstring(redacted(source, stand_in='"&'))[0].get("mail") == '"&'


def test_a_value_spelled_as_a_tag_is_read():
    assert b"AKIA" not in redacted(b"<p>key <AKIAIOSFODNN7EXAMPLE></p>", value="AKIAIOSFODNN7EXAMPLE")


def test_a_page_with_an_embedded_picture_crosses_as_its_text():
    page = f'<h1>Hi</h1><img src="data:image/png;base64,iVBORw0KGgoAAAAN"><p>{EMAIL}</p>'.encode()
    assert read_file(page).text_only
    assert redacted(page).decode() == f"Hi\n{STAND_IN}\n\n[Left out: a picture]\n"
