"""The root of every error that is meant to be read by a user."""


class PassavantError(Exception):
    """Its text names the cause and, where there is one, the next step. It never quotes personal data."""


class WireError(PassavantError):
    """Bytes that are not what the protocol allows, or that could be read in two ways."""
