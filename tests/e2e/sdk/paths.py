"""The matrix: which client calls which agent, in which binding, through which door."""

from typing import NamedTuple

import pytest

SDKS = ("python-1", "python-0.3", "node-1", "node-0.3")
BINDINGS = ("JSONRPC", "HTTP+JSON", "GRPC")


class Path(NamedTuple):
    client: str
    agent: str
    binding: str
    door: str
    tls: bool

    def __str__(self):
        return f"{self.client}-to-{self.agent}:{self.binding}:{self.door}:{'tls' if self.tls else 'plain'}"

    @property
    def legacy(self):
        return "0.3" in self.client + self.agent

    @property
    def one_sdk(self):
        return self.client == self.agent


def doors(client, binding):
    if binding == "GRPC":
        return ["proxy"]
    # Node 20's fetch ignores the proxy variables.
    return ["routes"] if client.startswith("node") else ["proxy", "routes"]


PATHS = [
    Path(client, agent, binding, door, tls)
    for client in SDKS
    for agent in SDKS
    for binding in BINDINGS
    for door in doors(client, binding)
    for tls in ((False, True) if client == agent else (True,))
    # That client can't read that server's events, which span several lines.
    if (client, agent, binding) != ("node-0.3", "python-0.3", "HTTP+JSON")
]


def each_path(wanted=lambda path: True):
    def marks(path):
        return [] if path.client == path.agent == "python-1" else [pytest.mark.services]

    cases = [pytest.param(path, id=str(path), marks=marks(path)) for path in PATHS if wanted(path)]
    return pytest.mark.parametrize("path", cases)
