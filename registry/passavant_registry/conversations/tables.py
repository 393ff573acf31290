from sqlalchemy import BigInteger
from sqlmodel import Field

from passavant_registry.store.tables import Row


class NameRow(Row, table=True):
    """A task or a context that a caller has with an agent."""

    __tablename__ = "conversation_name"

    digest: str = Field(primary_key=True)  # keyed, of the agent's name and the id
    caller: str = Field(primary_key=True)
    conversation: str  # empty once the agent has given this name to two conversations
    until: float = Field(index=True)


class ConversationRow(Row, table=True):
    """Only a conversation that has tokens, or tails held back, has one."""

    __tablename__ = "conversation"

    id: str = Field(primary_key=True)
    caller: str
    agent: str
    secrets: int = Field(sa_type=BigInteger)  # a record in the vault
    until: float = Field(index=True)
