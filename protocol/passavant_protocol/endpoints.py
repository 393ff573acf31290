"""Where an agent is called, and how."""

from enum import StrEnum

import msgspec


class Binding(StrEnum):
    JSONRPC = "JSONRPC"
    REST = "HTTP+JSON"
    GRPC = "GRPC"


class Endpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    url: str  # as `Url` spells it; a gRPC address gets a scheme too
    binding: Binding
    version: str = ""  # what the card claims; a call's dialect is taken from the call
    tenant: str = ""
