"""The logs that the registry holds, for `passavant audit` to verify and export."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import Session, col, select

from passavant_audit.sources import LogSource, Pin
from passavant_registry.fleet.gateways import OWN_GATEWAY
from passavant_registry.registry import SQLITE_FILE, Registry
from passavant_registry.settings import RegistrySettings
from passavant_registry.store.tables import ActRow, LogRow, State
from passavant_registry.traffic.blocks import leaves_from


@dataclass(frozen=True)
class _StoredLog:
    name: str
    vkey: str
    note: str
    session: Session
    shipped_as: int | None = None  # None for the registry's own

    def checkpoint(self) -> str | None:
        return self.note

    def leaves(self, start: int = 0) -> Iterator[bytes]:
        if self.shipped_as is not None:
            return leaves_from(self.session, self.shipped_as, start)
        acts = select(ActRow.leaf).where(ActRow.position >= start).order_by(col(ActRow.position))
        return iter(self.session.exec(acts.execution_options(yield_per=1_000)))

    def hashes(self) -> Iterator[bytes]:
        return iter(())


@contextmanager
def audit_sources(
    folder: Path, settings: RegistrySettings | None = None
) -> Iterator[tuple[list[LogSource], list[Pin]]]:
    """The registry's own log and its copy of each gateway's, as of one moment, and what is pinned of them."""
    if not (settings and settings.database_url) and not (folder / SQLITE_FILE).exists():
        yield [], []
        return
    with closing(Registry(folder, settings)) as registry, registry.database.read() as session:
        signer = registry.keys.log_signer
        own = _StoredLog(signer.name, signer.vkey, session.get_one(State, State.ID).checkpoint, session)
        shipped = session.exec(select(LogRow).order_by(col(LogRow.id))).all()
        copies = [_StoredLog(log.name, log.vkey, log.checkpoint, session, log.id) for log in shipped]
        pins = [Pin(log.name, log.vkey, log.checkpoint, local=log.gateway == OWN_GATEWAY) for log in shipped]
        yield [own, *copies], [Pin(own.name, own.vkey), *pins]
