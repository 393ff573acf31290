import json
import ssl
from contextlib import ExitStack
from functools import cache

import httpx
import pytest

from passavant.commands.audit import home_logs
from passavant.home import Home
from tests.e2e.sdk.agents import start_agent
from tests.e2e.sdk.processes import Client
from tests.support.running import Running, eventually
from tests.support.sdk_agent import authority


class Line:
    """A client, and the address that it was given."""

    def __init__(self, client, **address):
        self._client, self._address = client, address

    def begin(self, operation, *parts, **given):
        if parts:
            given["parts"] = [{"text": part} if isinstance(part, str) else part for part in parts]
        return self._client.begin(operation, **self._address | given)

    def __call__(self, operation, *parts, **given):
        return list(self.begin(operation, *parts, **given))


class Stage:
    """Starts each client and agent when it is first needed, and keeps it for later tests."""

    def __init__(self, gateway, folder, stack):
        self.gateway, self._stack = gateway, stack
        self._log = []
        self._ca, self._pem = folder / "ca.pem", folder / "agent.pem"
        authority().cert_pem.write_to_path(self._ca)
        authority().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(self._pem)
        for method in (self._agent, self._client, self._variables, self._card_by_proxy):
            setattr(self, method.__name__, cache(method))

    def agent(self, path, tenant=""):
        """Approved, under `agent.name`."""
        return self._agent(path.agent, path.tls, tenant)

    def direct(self, path):
        return Line(self._client(path.client, None), url=self.agent(path).url, **_spoken(path))

    def through(self, path, *, tenant="", caller=""):
        agent = self.agent(path, tenant)
        if path.door == "routes":
            url = f"{self.gateway.routes}/agents/{agent.name}/"
            return Line(self._client(path.client, None), url=url, **_spoken(path))
        # Node 20 can't fetch a card through a proxy, so its gRPC client is handed the one served there.
        card = {"card": self._card_by_proxy(agent.url)} if path.client.startswith("node") else {}
        return Line(self._client(path.client, caller), url=agent.url, **_spoken(path), **card)

    def calls(self, task, count):
        """The log's intent and outcome for each call about a task, once there are that many."""

        def recorded():
            self._read_log()
            outcomes = [
                entry for entry in self._log if entry["kind"] == "outcome" and entry.get("task_id") == task
            ]
            pairs = [(self._log[outcome["intent"]], outcome) for outcome in outcomes]
            return len(pairs) >= count and sorted(pairs, key=lambda pair: pair[0]["index"])

        return eventually(recorded, 10)

    def entry(self, reference):
        self._read_log()
        return self._log[int(reference.rpartition(":")[2])]

    def _read_log(self):
        with home_logs(Home(self.gateway.home)) as held:
            [log] = [log for log in held if log.name.startswith("gateway-")]
            self._log += map(json.loads, log.source.leaves(len(self._log)))

    def _agent(self, sdk, tls, tenant):
        agent = self._stack.enter_context(start_agent(sdk, self._pem if tls else None, tenant))
        agent.name = self.gateway.approve(**agent.terms)
        return agent

    def _client(self, sdk, caller):
        return self._stack.enter_context(Client(sdk, self._variables(caller)))

    def _variables(self, caller):
        """Those of `passavant env`; or for None, only trust in the agents' own CA."""
        if caller is None:
            names = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
            return dict.fromkeys(names, str(self._ca))
        return self.gateway.variables(*(["--token", self.gateway.add_caller(caller)] if caller else []))

    def _card_by_proxy(self, url):
        trust = ssl.create_default_context(cafile=self._variables("")["SSL_CERT_FILE"])
        return httpx.get(f"{url}/.well-known/agent-card.json", proxy=self.gateway.proxy, verify=trust).json()


def _spoken(path):
    return {"binding": path.binding, "tls": path.tls}


@pytest.fixture(scope="package")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    with ExitStack() as stack:
        gateway = Running(folder / "home").start()
        stack.callback(gateway.stop)
        yield Stage(gateway, folder, stack)
