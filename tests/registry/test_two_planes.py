"""`passavant registry` and `passavant gateway` as processes, with the registry killed under real calls."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from passavant_registry.actors import OWNER
from passavant_registry.fleet.gateways import GatewayRequest, add_gateway
from passavant_registry.registry import Registry
from passavant_registry.settings import RegistrySettings
from passavant_registry.traffic.crossings import list_traffic
from tests.registry.kit import admit, eventually, sqlite_only

SEND = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "SendMessage",
    "params": {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "What is the rate?"}]}},
}


class Planes:
    def __init__(self, cli, database_url, partner, stack):
        self.cli, self.partner, self.stack = cli, partner, stack
        cli.env["PASSAVANT_DATABASE_URL"] = database_url
        self.registry = Registry(cli.home / "registry", RegistrySettings(database_url))
        stack.callback(self.registry.close)
        partner.publish()
        task = {"id": "t", "status": {"state": "TASK_STATE_COMPLETED"}}
        reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"task": task}})
        partner.pages["/a2a"] = (200, {"Content-Type": "application/json"}, reply)
        admit(self.registry, **partner.terms)
        # Bound but not listening, so that the port stays ours while the registry is dead.
        reserved = stack.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self.port = reserved.getsockname()[1]

    def start(self, *arguments, **variables):
        command = [*self.cli.command, *map(str, arguments)]
        process = subprocess.Popen(command, env=self.cli.env | variables, stdout=subprocess.PIPE, text=True)
        self.stack.enter_context(process)
        self.stack.callback(process.terminate)
        return process

    def start_registry(self, **variables):
        return self.start("registry", "--port", self.port, **variables)

    def start_gateway(self, durability):
        self.gateway = self.start(
            *("gateway", "--anonymous", "--proxy-port=0", "--routes-port=0", "--ops-port=0"),
            PASSAVANT_HOME=str(self.cli.home.with_name("edge")),
            PASSAVANT_DURABILITY=durability,
            PASSAVANT_REGISTRY_URL=f"http://127.0.0.1:{self.port}",
            PASSAVANT_GATEWAY_TOKEN=add_gateway(self.registry, OWNER, GatewayRequest(name="edge")).token,
        )
        self.door = next(
            found[1] for line in self.gateway.stdout if (found := re.search(r"(\S+)/agents/", line))
        )
        eventually(self.passes, 60)

    def call(self):
        url, headers = f"{self.door}/agents/rates/", {"A2A-Version": "1.0"}
        return httpx.post(url, json=SEND, headers=headers, timeout=60, trust_env=False)

    def passes(self):
        return "result" in self.call().json()

    def received(self):
        return sum(path == "/a2a" for path, *_ in self.partner.requests)

    def indexed(self):
        return len(list_traffic(self.registry, OWNER, verdict="allowed", limit=1_000))


@pytest.fixture
def planes(cli, database_url, partner):
    with ExitStack() as stack:
        yield Planes(cli, database_url, partner, stack)


@sqlite_only
def test_in_disk_mode_a_gateway_carries_on_until_its_snapshot_expires(planes):
    registry = planes.start_registry(PASSAVANT_SNAPSHOT_SECONDS="5")
    planes.start_gateway("disk")
    registry.kill()
    registry.wait()
    assert planes.passes()
    eventually(lambda: not planes.passes())
    received = planes.received()
    assert "expired" in planes.call().text
    assert planes.received() == received

    planes.start_registry()
    eventually(planes.passes, 60)
    eventually(lambda: planes.indexed() == received + 1)
    planes.cli("audit", "verify")


def test_in_registry_mode_a_restart_loses_no_call(planes):
    registry = planes.start_registry()
    planes.start_gateway("registry")
    registry.kill()
    registry.wait()
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(planes.passes) for _ in range(8)]
        with pytest.raises(TimeoutError):
            calls[0].result(timeout=0.5)
        assert planes.received() == 1
        planes.start_registry()
        assert all(call.result() for call in calls)
    assert planes.indexed() == planes.received() == 9
    planes.gateway.terminate()
    assert planes.gateway.wait() == 0
