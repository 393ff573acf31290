from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from passavant_protocol.errors import WireError
from passavant_protocol.urls import Origin, Url, is_loopback
from passavant_registry.actors import Role
from passavant_registry.errors import Invalid

DEFAULT_URL = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class PeopleSettings:
    ui_url: str = ""  # where people's browsers reach the registry
    ui_hosts: tuple[str, ...] = ()  # other names that it answers to, such as a Service's
    session_seconds: float = 8 * 3600.0
    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = field(default="", repr=False)  # none for a public client
    oidc_scopes: tuple[str, ...] = ("profile",)  # asked for besides openid
    oidc_groups_claim: str = "groups"
    oidc_roles: tuple[str, ...] = ()  # each GROUP=ROLE
    oidc_ca_file: Path | None = None

    def __post_init__(self) -> None:
        if self.ui_url and _url("PASSAVANT_UI_URL", self.ui_url)[1:] != ("/", ""):
            raise Invalid("PASSAVANT_UI_URL: give a scheme and a host, with no path")
        if not 1 <= self.session_seconds <= 90 * 86_400:
            raise Invalid("PASSAVANT_SESSION_SECONDS: a session lasts from a second to 90 days")
        needed = (self.oidc_issuer, self.oidc_client_id, self.roles_by_group)
        if any(needed) and not all(needed):
            raise Invalid(
                "OIDC needs all of PASSAVANT_OIDC_ISSUER, PASSAVANT_OIDC_CLIENT_ID and PASSAVANT_OIDC_ROLES"
            )
        if self.oidc_issuer:
            issuer = _url("PASSAVANT_OIDC_ISSUER", self.oidc_issuer).origin
            if not (is_confidential(issuer) and is_confidential(self.origin)):
                raise Invalid("with OIDC, its issuer and PASSAVANT_UI_URL take https, or http on loopback")

    @cached_property
    def origin(self) -> Origin:
        return Url.parse(self.ui_url or DEFAULT_URL).origin

    @cached_property
    def roles_by_group(self) -> dict[str, set[Role]]:
        roles: dict[str, set[Role]] = {}
        for mapping in self.oidc_roles:
            group, _, role = (part.strip() for part in mapping.rpartition("="))
            if not group or role not in Role:
                raise Invalid(
                    f"PASSAVANT_OIDC_ROLES: {mapping!r} is not GROUP=ROLE, with one of {', '.join(Role)}"
                )
            roles.setdefault(group, set()).add(Role(role))
        return roles


def is_confidential(origin: Origin) -> bool:
    return origin.scheme == "https" or is_loopback(origin.host)


def _url(setting: str, text: str) -> Url:
    try:
        return Url.parse(text)
    except WireError as error:
        raise Invalid(f"{setting}: {error}") from None
