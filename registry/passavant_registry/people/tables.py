"""People and their credentials. Of a credential only its digest is kept."""

from sqlalchemy import JSON
from sqlmodel import Field

from passavant_registry.store.tables import Row


class PersonRow(Row, table=True):
    __tablename__ = "person"

    id: str = Field(primary_key=True)
    name: str  # for pages; the log knows only the id
    roles: list[str] = Field(sa_type=JSON)  # as of their last sign-in
    signed_in: float | None = None


class LinkRow(Row, table=True):
    """A sign-in link for the home's owner that has not been used yet."""

    __tablename__ = "sign_in_link"

    sha256: str = Field(primary_key=True)
    until: float


class SessionRow(Row, table=True):
    __tablename__ = "browser_session"

    sha256: str = Field(primary_key=True)
    person: str = Field(index=True)
    until: float


class TokenRow(Row, table=True):
    __tablename__ = "api_token"

    id: str = Field(primary_key=True)
    sha256: str = Field(index=True, unique=True)
    name: str
    person: str = Field(index=True)
    roles: list[str] = Field(sa_type=JSON)
    created: float
    until: float
    revoked: bool = False
