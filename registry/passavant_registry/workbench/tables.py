"""The workbench's tables."""

from sqlmodel import Field

from passavant_registry.store.tables import Row


class ExceptionRow(Row, table=True):
    """A departure from the policy, with an end: one permit, or monitor mode for one agent."""

    __tablename__ = "exception"

    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    agent: str
    action: str  # a rung, or "monitor"
    caller: str = ""
    data_class: str = ""
    path: str = ""
    cedar: str = ""  # the permit, as it was approved
    owner: str
    reason: str
    until: float = Field(index=True)
    requested_by: str
    requested: float
    approved_by: str = ""
    ended_by: str = ""
