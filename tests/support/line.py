"""A caller's line to one approved agent, through one door."""

import json
import socket
import ssl
import uuid
from functools import cache
from urllib.parse import urlsplit

import httpx

from tests.support.running import eventually

EMAIL = "ines.moreau@courriel.example"
CARD = "4539148803436467"
SECRET = "ghp_" + "R8k2Vx91LmQw4TzYb7Nc3HsJd6FgPa0EuWi5"


def message(*parts, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **fields}


def rpc(method="SendMessage", **params):
    return {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}


def reason_of(reply):
    """The gateway's reason for a refusal, in whichever form it came."""
    text = reply if isinstance(reply, str) else reply.text
    assert "passavant refused this call" in text or "passavant ended this call" in text, text
    return text[: text.index("; audit entry" if "; audit entry" in text else "; not recorded")].rpartition(
        "("
    )[2]


@cache
def trusting(gateway):
    return ssl.create_default_context(cadata=gateway("ca").stdout)


class Line:
    def __init__(self, gateway, agent, door, name=None, token="", **request):
        self.gateway, self.agent, self.door = gateway, agent, door
        self.name = name or gateway.approve(
            **{"card": json.dumps(agent.card()), "ca_pem": agent.ca_pem, **request}
        )
        if door == "proxy":
            proxy = gateway.proxy.replace("://", f"://caller:{token}@") if token else gateway.proxy
            self.client = httpx.Client(proxy=proxy, verify=trusting(gateway), trust_env=False, timeout=60)
            self.base, self.rpc_url, self.rest_url = agent.url, f"{agent.url}/a2a", f"{agent.url}/rest"
        else:
            headers = {"Passavant-Token": token} if token else {}
            self.client = httpx.Client(headers=headers, verify=trusting(gateway), trust_env=False, timeout=60)
            self.base = self.rpc_url = self.rest_url = f"{gateway.routes}/agents/{self.name}"

    def post(self, body=None, *, headers=(), **options):
        headers = {"A2A-Version": "1.0", "Content-Type": "application/json", **dict(headers)}
        if body is not None:
            options["content"] = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.post(self.rpc_url, headers=headers, **options)

    def send(self, *parts, **options):
        return self.post(rpc(message=message(*parts)), **options)

    def stream(self, *parts):
        body = rpc("SendStreamingMessage", message=message(*parts or ["Hello"]))
        return self.client.stream("POST", self.rpc_url, json=body, headers={"A2A-Version": "1.0"})

    def raw(self, head="", body=b"", *, target=None, method="POST"):
        """A socket on which a request has been written by hand."""
        url = urlsplit(self.rpc_url)
        door = urlsplit(self.gateway.proxy if self.door == "proxy" else self.gateway.routes)
        target = (self.rpc_url if self.door == "proxy" else url.path) + (target or "")
        connection = socket.create_connection((door.hostname, door.port), timeout=30)
        start = f"{method} {target} HTTP/1.1\r\nHost: {url.netloc}\r\n{head}\r\n"
        connection.sendall(start.encode(errors="surrogateescape") + body)
        return connection

    def intent(self, reply):
        ref = reply.headers["passavant-verdict"].split('entry="')[1].partition('"')[0]
        return next(entry for entry in self.gateway.entries() if entry["ref"] == ref)

    def outcome(self, reply):
        intent = self.intent(reply)
        wanted = ("outcome", intent["log"], intent["index"])
        return eventually(
            lambda: next(
                (e for e in self.gateway.entries() if (e["kind"], e["log"], e.get("intent")) == wanted), None
            )
        )

    def assert_refused(self, reply, reason):
        """The caller is told why, the agent gets nothing, and the log has the record."""
        assert reason_of(reply) == reason, reply.text
        assert not self.agent.received
        intent = self.intent(reply)
        assert (intent["verdict"], intent["reason"]) == ("refused", reason)
        assert intent["ref"] in reply.text
        return intent
