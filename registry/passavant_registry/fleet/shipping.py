"""Taking in gateways' logs: each entry once, in order, and only under the log's own signed checkpoint."""

import time

from sqlmodel import Session, select

from passavant_audit.checkpoints import Verifier
from passavant_audit.errors import ProofError
from passavant_audit.sources import Batch
from passavant_audit.tree import Tree
from passavant_registry.actors import Actor
from passavant_registry.errors import Conflict, Forbidden, Invalid, NotFound
from passavant_registry.registry import Registry
from passavant_registry.store.tables import LogRow
from passavant_registry.traffic.blocks import store_leaves
from passavant_registry.traffic.index import index_leaves


def open_log(registry: Registry, gateway: str, vkey: str, first_checkpoint: str, size: int) -> int:
    """Record that a process began to write, with `size` entries on its disk. Returns how many are here."""
    verifier = Verifier.parse(vkey)
    if not verifier.name.startswith("gateway-") or not verifier.open(first_checkpoint).describes(Tree()):
        raise Invalid("a gateway's log opens with its signed checkpoint of size 0")
    with registry.change(_actor(gateway)) as change:
        log = _locked(change.session, verifier.name)
        if not log:
            log = LogRow(
                name=verifier.name,
                gateway=gateway,
                vkey=vkey,
                tree=Tree().to_bytes(),
                checkpoint=first_checkpoint,
                contact=change.now,
            )
            change.session.add(log)
        if (log.gateway, log.vkey) != (gateway, vkey):
            raise Forbidden(f"the log {log.name} belongs to another gateway or key")
        log.open, log.contact = True, change.now
        change.record("log.open", log.name, vkey=vkey)
    if size < log.size:
        raise _alarm(registry, gateway, log.name, "it is shorter than what it has already shipped")
    return log.size


def take_batch(registry: Registry, gateway: str, name: str, batch: Batch) -> int:
    """Store what is new in a batch, durably, and return the log's size here.

    A size other than the batch's end means that nothing was taken, and says where to ship from.
    """
    with registry.database.write() as session:
        log = _own(session, gateway, name)
        if not batch.start <= log.size <= batch.start + len(batch.leaves):
            return log.size
        # A batch may come again, with more in it, if its acknowledgement was lost.
        leaves = batch.leaves[log.size - batch.start :]
        tree = Tree.from_bytes(log.tree)
        tree.extend(leaves)
        try:
            sound = Verifier.parse(log.vkey).open(batch.checkpoint).describes(tree)
        except ProofError:
            sound = False
        if sound:
            assert log.id is not None
            store_leaves(registry.database, session, log.id, log.size, leaves)
            index_leaves(registry.database, session, log.id, log.size, leaves)
            log.size, log.tree, log.checkpoint = tree.size, tree.to_bytes(), batch.checkpoint
            log.contact = time.time()
            return log.size
    raise _alarm(registry, gateway, name, "its checkpoint does not match the entries that it has shipped")


def close_log(registry: Registry, gateway: str, name: str) -> None:
    with registry.change(_actor(gateway)) as change:
        log = _own(change.session, gateway, name)
        log.open, log.contact = False, change.now
        change.record("log.close", name, size=log.size, root=Tree.from_bytes(log.tree).root().hex())


def note_contact(registry: Registry, gateway: str, name: str, serial: int) -> None:
    with registry.database.write() as session:
        log = _locked(session, name)
        if log and log.gateway == gateway:
            log.serial, log.contact = serial, time.time()


def _alarm(registry: Registry, gateway: str, name: str, problem: str) -> Conflict:
    with registry.change(_actor(gateway)) as change:
        log = _own(change.session, gateway, name)
        if not log.alarm:
            log.alarm = problem
            change.record("log.alarm", name, problem, size=log.size)
    return Conflict(f"the log {name} is refused: {problem}")


def _own(session: Session, gateway: str, name: str) -> LogRow:
    log = _locked(session, name)
    if not log:
        raise NotFound("this log has not been opened")
    if log.gateway != gateway:
        raise Forbidden(f"the log {log.name} belongs to another gateway")
    return log


def _locked(session: Session, name: str) -> LogRow | None:
    return session.exec(select(LogRow).where(LogRow.name == name).with_for_update()).first()


def _actor(gateway: str) -> Actor:
    return Actor(f"gateway:{gateway}")
