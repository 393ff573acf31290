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
    conversation_days: float = 30.0  # for which tokens, and whose a task is, are kept
    hold_hours: float = 24.0  # after which a held message that nobody has reviewed is rejected
    holds_per_caller: int = 100  # that may wait at once
    private_domains: tuple[str, ...] = ()  # where a requester, too, may have a private card fetched
    upstream_proxy: str = ""  # a corporate proxy for cards, keys and webhooks
    upstream_no_proxy: tuple[str, ...] = ()
    evidence_days: float = 30.0  # how long requests and replies are kept; 0 keeps only fingerprints
    evidence_gigabytes: float = 10.0  # past this the oldest go early
    missing_seconds: float = 3600.0  # a log that is open and unheard of for this long raises an alarm
    archive_url: str = ""  # s3://BUCKET/PREFIX, with Object Lock
    archive_endpoint: str = ""  # for a store other than AWS
    archive_days: float = 7 * 366.0  # for which nobody can delete what is archived
    archive_seconds: float = 60.0  # between uploads
    siem_url: str = ""
    siem_authorization: str = ""  # env:NAME or file:PATH of the Authorization header's value
    siem_format: Literal["ocsf", "jsonl"] = "ocsf"
    siem_allow_private: bool = False
    siem_ca: Path | None = None

    def __post_init__(self) -> None:
        if not (0 < self.hold_hours < 1e5 and self.holds_per_caller > 0):
            raise Invalid("the hours that a message is held for, and the holds per caller, must be positive")
        if not 0 < self.conversation_days < 1e5:
            raise Invalid("conversations must be kept for a positive number of days")
        if not (1 <= self.snapshot_seconds < 1e9 and 0 < self.refetch_seconds < 1e9):
            raise Invalid("a snapshot must last a second or more, and the time between fetches be positive")
        if not (self.evidence_days >= 0 and self.evidence_gigabytes > 0 and self.missing_seconds > 0):
            raise Invalid(
                "evidence's days can't be negative, and its size and the missing time must be positive"
            )
        if not (0 < self.archive_days <= 36_500 and 0 < self.archive_seconds < 1e9):
            raise Invalid("the archive's days must be between 0 and 36,500, and its seconds be positive")
