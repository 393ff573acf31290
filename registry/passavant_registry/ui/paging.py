"""Long listings, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from passavant_registry.models import Form

PAGE_SIZE = 50


@dataclass(frozen=True)
class Paged[T]:
    items: Sequence[T]
    total: int
    page: int
    offset: int


class Paging(Form):
    page: Annotated[int, Field(ge=1, le=1_000_000)] = 1

    @property
    def offset(self) -> int:
        return (self.page - 1) * PAGE_SIZE

    def of[T](self, rows: Sequence[T]) -> Paged[T]:
        return Paged(rows[self.offset : self.offset + PAGE_SIZE], len(rows), self.page, self.offset)
