import contextlib
import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passavant_policies.files import Unreadable, read_file
from tests.policies.files.samples import EMAIL, STAND_IN, archive, pdf, picture, redacted, saved, workbook


def test_members_are_read_by_their_bytes_and_named_in_the_text():
    inner = archive({"b.txt": pdf(EMAIL)})
    text = redacted(archive({f"{EMAIL}/": "", "a.csv": f"x,y\n{EMAIL},1\n", "inner.png": inner})).decode()
    assert text.startswith(
        f"[File: {STAND_IN}/]\n\n[File: a.csv]\nx,y\n{STAND_IN},1\n\n"
        f"[File: inner.png]\n[File: b.txt]\n[Page 1]\n{STAND_IN}\n"
    )


def test_comments_are_read():
    entry = zipfile.ZipInfo("a")
    entry.comment = EMAIL.encode()
    assert EMAIL.encode() not in redacted(archive({entry: "x"}))
    assert EMAIL.encode() not in redacted(archive({"a": "x"}, EMAIL.encode()))


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_both_members_of_one_name_are_read():
    assert STAND_IN.encode() in redacted(archive({zipfile.ZipInfo("a"): EMAIL, zipfile.ZipInfo("a"): "x"}))


def test_a_streamed_archive_is_whole():
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a", "x")
    assert not read_file(pipe.getvalue()).text_only


def test_data_outside_the_members_never_crosses():
    file = io.BytesIO(archive({"old.txt": EMAIL, "new.txt": "x"}))
    with zipfile.ZipFile(file, "a") as packed:
        del packed.filelist[0]  # as tools that delete a member in place leave it
        packed.writestr("more.txt", "y")
    assert read_file(file.getvalue()).text_only
    assert read_file(archive({"a": "x"}) + EMAIL.encode()).text_only


def test_a_picture_is_left_out_and_an_archive_of_pictures_is_refused():
    assert read_file(archive({"a.txt": "x", "b.png": picture()})).text_only
    with pytest.raises(Unreadable, match="nothing that can be read"):
        read_file(archive({"b.png": picture()}))


def nested(depth):
    return archive({"a": nested(depth - 1)}) if depth else b"x"


def with_entry(data, offset, value):
    at = data.index(b"PK\x01\x02") + offset
    return data[:at] + value + data[at + len(value) :]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: archive({"a": b" " * (65 << 20)}), "expands to more than 64 MB"),
        (
            lambda: archive(dict.fromkeys("abc", archive({"a": b"\0" * (30 << 20)}))),
            "expands to more than 64 MB",
        ),
        (lambda: with_entry(archive({"a": b" " * 10**6}), 24, b"\1\0\0\0"), "damaged"),
        (lambda: archive({str(number): "" for number in range(5001)}), "more than 5,000 members"),
        (lambda: archive({"a.csv": "," * 2_000_001}), "more than 2,000,000 cells"),
        (lambda: nested(6), "nested more than 5 deep"),
        (lambda: with_entry(archive({"a": "x"}), 8, b"\1"), "an encrypted ZIP"),
        (lambda: archive({"a": "x", "b": pdf("x", encrypt="secret")}), "an encrypted PDF"),
        (lambda: archive({"a": "x"})[:-30], "damaged"),
    ],
)
def test_a_bomb_or_a_closed_archive_is_refused_with_its_cause(make, cause):
    with pytest.raises(Unreadable, match=cause):
        read_file(make())


WHOLE = [pdf(EMAIL, pageCompression=0, invariant=1), archive({"a.csv": "a,b\n1,2"}), saved(workbook([EMAIL]))]
WHOLE += [b"Content-Type: multipart/mixed; boundary=b\n\n--b\nSubject: =?utf-8?q?a?=\n\nx\n--b--\n"]


@settings(max_examples=300)
@given(st.sampled_from(WHOLE), st.integers(0, 5000), st.integers(0, 9), st.binary(max_size=4))
def test_damage_gives_a_reading_or_a_cause_and_no_other_error(data, at, cut, patch):
    at %= len(data)
    with contextlib.suppress(Unreadable):
        reading = read_file(data[:at] + patch + data[at + cut :])
        assert isinstance(reading.rewrite(["x"] * len(reading.pieces)), bytes)
