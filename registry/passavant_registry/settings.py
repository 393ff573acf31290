from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from passavant_registry.errors import Invalid


@dataclass(frozen=True)
class RegistrySettings:
    database_url: str = ""  # postgresql://...; SQLite in the registry's folder if empty
    keys_file: Path | None = None  # replicas share one; keys.json in the registry's folder if unset
    four_eyes: Literal["default", "strict"] = "default"  # strict binds the home's owner too
    snapshot_seconds: float = 3600.0  # how long gateways work on without the registry
    refetch_seconds: float = 3600.0  # between fetches of a card or of an issuer's keys
    private_domains: tuple[str, ...] = ()  # where a requester, too, may have a private card fetched
    upstream_proxy: str = ""  # a corporate proxy for cards, keys and webhooks
    upstream_no_proxy: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (1 <= self.snapshot_seconds < 1e9 and 0 < self.refetch_seconds < 1e9):
            raise Invalid("a snapshot must last a second or more, and the time between fetches be positive")
