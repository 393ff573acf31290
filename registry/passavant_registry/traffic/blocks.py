"""Shipped leaves, kept in deflated blocks: a row for each would cost more than the call that it records."""

import zlib
from collections.abc import Iterator
from itertools import islice

from sqlmodel import Session, col, func, select

from passavant_audit.errors import ProofError
from passavant_registry.errors import Invalid
from passavant_registry.store.database import Database
from passavant_registry.store.tables import BlockRow

BLOCK_LEAVES = 256  # few enough that reading one entry stays cheap


def store_leaves(database: Database, session: Session, log: int, start: int, leaves: list[bytes]) -> None:
    blocks = []
    for offset in range(0, len(leaves), BLOCK_LEAVES):
        block = leaves[offset : offset + BLOCK_LEAVES]
        lines = b"\n".join(block)
        if lines.count(b"\n") != len(block) - 1:
            raise Invalid("an entry is one line")
        blocks.append((log, start + offset, zlib.compress(lines, level=1)))
    database.execute_many(session, "INSERT INTO block (log, start, leaves) VALUES (?, ?, ?)", blocks)


def leaves_from(session: Session, log: int, start: int) -> Iterator[bytes]:
    first = select(func.max(BlockRow.start)).where(BlockRow.log == log, BlockRow.start <= start)
    blocks = select(BlockRow.start, BlockRow.leaves).where(
        BlockRow.log == log, BlockRow.start >= first.scalar_subquery()
    )
    for begins, block in session.exec(blocks.order_by(col(BlockRow.start)).execution_options(yield_per=64)):
        yield from islice(_leaves(block), max(start - begins, 0), None)


class LeafReader:
    """Reads single leaves, opening each block once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._opened: dict[tuple[int, int], bytes] = {}

    def leaf(self, log: int, index: int) -> bytes:
        if (log, index) not in self._opened:
            holding = select(BlockRow.start, BlockRow.leaves).where(
                BlockRow.log == log, BlockRow.start <= index
            )
            start, block = self._session.exec(holding.order_by(col(BlockRow.start).desc()).limit(1)).one()
            self._opened |= {(log, place): leaf for place, leaf in enumerate(_leaves(block), start)}
        return self._opened[log, index]


def _leaves(block: bytes) -> list[bytes]:
    try:
        return zlib.decompress(block).split(b"\n")
    except zlib.error:
        raise ProofError("a block of the registry's copy of this log is damaged") from None
