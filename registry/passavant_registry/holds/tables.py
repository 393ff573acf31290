from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field

from passavant_registry.store.tables import Row


class HoldRow(Row, table=True):
    """All that the caller or the agent wrote is in the vault."""

    __tablename__ = "hold"
    __table_args__ = (Index("ix_hold_state", "state", "caller"), Index("ix_hold_owed", "owed", "gateway"))

    id: str = Field(primary_key=True)
    gateway: str  # the enrolment that placed it, and alone may ask about it
    caller: str
    agent: str
    state: str
    placed: float = Field(index=True)
    deadline: float  # for the decision, and then for the sending
    until: float = Field(index=True)  # when it is forgotten
    digest: str  # of the parcel, which is salted
    disclosed: list[str] = Field(sa_type=JSON)  # the classes that would cross as they are
    parcel: int = Field(sa_type=BigInteger)  # records in the vault
    notes: int = Field(sa_type=BigInteger)
    owed: bool = False  # its gateway has yet to send it, or to tell its callbacks that it ended
    decided_by: str = ""
    reason: str = ""
