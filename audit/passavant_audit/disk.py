"""File operations that survive a power loss. Every file is private to its owner."""

import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # there, fsync stops at the drive's cache
    else:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def sync_folder(path: Path) -> None:
    with opened(path) as descriptor:
        sync(descriptor)


def write_at(descriptor: int, content: bytes, offset: int) -> None:
    while content:
        written = os.pwrite(descriptor, content, offset)
        content, offset = content[written:], offset + written


def open_write_through(path: Path) -> int:
    """A descriptor for `write_through`."""
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC, 0o600)


def write_through(descriptor: int, content: bytes, offset: int) -> None:
    """Write and sync in one system call, so that the thread has to win the GIL back only once."""
    write_at(descriptor, content, offset)
    if sys.platform == "darwin":
        sync(descriptor)


def replace(path: Path, content: bytes) -> None:
    """Readers see the old content or the new. Which survives a power loss is settled by `sync_folder`."""
    draft = path.with_name(f".{path.name}.new")
    with opened(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC) as descriptor:
        write_at(descriptor, content, 0)
        sync(descriptor)
    draft.replace(path)


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for this folder."""
    with opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def read_or_create(path: Path, make: Callable[[], bytes]) -> bytes:
    """The file's content, made durably on first use. Processes that race all get the same."""
    with alone_in(path.parent):
        if not path.exists():
            replace(path, make())
            sync_folder(path.parent)
    return path.read_bytes()
