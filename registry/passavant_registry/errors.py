"""Why an operation was refused. Each kind has its HTTP status."""

from passavant_protocol.errors import PassavantError
from passavant_registry.hidden import reveal


class RegistryError(PassavantError):
    status = 400

    def __init__(self, message: str) -> None:
        super().__init__(reveal(message))  # it may quote a name, a card or a partner's answer


class Unauthenticated(RegistryError):
    status = 401


class Forbidden(RegistryError):
    status = 403


class NotFound(RegistryError):
    status = 404


class Conflict(RegistryError):
    """The request is sound, but not in the registry's present state."""

    status = 409


class Invalid(RegistryError):
    status = 422


class Unavailable(RegistryError):
    status = 503
