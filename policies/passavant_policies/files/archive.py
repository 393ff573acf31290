"""ZIP archives, the wrapping of Office documents too. Every byte is accounted for."""

import io
import struct
import zipfile
import zlib

from passavant_policies.files.reading import Opaque, Unreadable
from passavant_policies.files.rendition import Rendition
from passavant_policies.files.text import strings_in

type Members = list[tuple[str, bytes]]

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_END, _END_BYTES = b"PK\x05\x06", 22
_DESCRIPTOR_BYTES = 24  # the sizes that a streaming writer puts after a member
_HAS_DESCRIPTOR, _ENCRYPTED = 0x08, 0x41
# Sizes, times, owners' numbers and Office's padding.
_NUMERIC_EXTRAS = {0x0001, 0x000A, 0x5455, 0x5855, 0x7855, 0x7875, 0xA220}


def unpack(data: bytes, out: Rendition) -> Members:
    """The members. All else that the archive holds goes to `out`."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    entries = archive.infolist()
    out.context.count(len(entries))
    out.context.spend(sum(entry.file_size for entry in entries))
    members, at, slack = [], 0, 0
    for entry in sorted(entries, key=lambda entry: entry.header_offset):
        signature, name_length, extra_length = _LOCAL_HEADER.unpack_from(data, entry.header_offset)
        if entry.header_offset < at or signature != b"PK\x03\x04":
            raise zipfile.BadZipFile
        _read_gap(data[at : entry.header_offset], slack, out)
        name_at = entry.header_offset + _LOCAL_HEADER.size
        start = name_at + name_length + extra_length
        at = start + entry.compress_size
        slack = _DESCRIPTOR_BYTES if entry.flag_bits & _HAS_DESCRIPTOR else 0
        name = _name(data[name_at : name_at + name_length])
        if entry.orig_filename.isascii() and name != entry.orig_filename:
            raise zipfile.BadZipFile
        _read_extras(data[start - extra_length : start], out)
        _read_extras(entry.extra, out)
        out.inspect(_name(entry.comment))
        if not entry.orig_filename.isascii():
            out.inspect(entry.orig_filename)
        members.append((name, _expand(entry, data[start:at])))
    _read_gap(data[at : archive.start_dir], slack, out)
    out.inspect(_name(archive.comment))
    _read_gap(data[data.rindex(_END) + _END_BYTES + len(archive.comment) :], 0, out)
    return members


def read_members(members: Members, out: Rendition) -> None:
    read = 0
    for name, data in members:
        out.title("File", name)
        read += bool(data and out.attach(data, name=name))
    if out.text_only and not read:
        raise Opaque("a ZIP archive with nothing that can be read")


def _expand(entry: zipfile.ZipInfo, packed: bytes) -> bytes:
    # zipfile stops at the declared size, and would leave whatever follows unread.
    if entry.flag_bits & _ENCRYPTED:
        raise Unreadable("an encrypted ZIP archive")
    if entry.compress_type == zipfile.ZIP_STORED:
        data, whole = packed, True
    elif entry.compress_type == zipfile.ZIP_DEFLATED:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        data = inflater.decompress(packed, entry.file_size + 1)
        whole = not packed or (inflater.eof and not inflater.unused_data)
    else:
        raise Unreadable("a ZIP archive compressed by a method other than deflate")
    if not whole or len(data) != entry.file_size or zlib.crc32(data) != entry.CRC:
        raise zipfile.BadZipFile
    return data


def _name(raw: bytes) -> str:
    # Most writers use UTF-8 without saying so. Other spellings are inspected as zipfile decodes them.
    return raw.decode(errors="replace")


def _read_gap(gap: bytes, slack: int, out: Rendition) -> None:
    if len(gap) > slack and gap.strip(b"\0"):
        out.leave_out("data outside the archive's members")


def _read_extras(extras: bytes, out: Rendition) -> None:
    while len(extras) >= 4:
        kind, length = struct.unpack_from("<HH", extras)
        content, extras = extras[4 : 4 + length], extras[4 + length :]
        if kind not in _NUMERIC_EXTRAS or length > 32:
            out.inspect(strings_in(content))
