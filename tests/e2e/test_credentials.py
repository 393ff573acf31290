"""A caller's credential passes unread in one place only. The gateway can hold it in the caller's stead."""

import asyncio
import json
from base64 import b64encode

import pytest
from aiohttp import web

from tests.support.line import EMAIL, SECRET, Line, reason_of
from tests.support.stub_agent import StubAgent, authority, completed, in_background


def added(gateway, agent, door, tmp_path, *options, **card):
    name = f"with-credential-{agent.port}"
    (tmp_path / "card.json").write_text(json.dumps(agent.card(**card)))
    (tmp_path / "ca.pem").write_bytes(authority().cert_pem.bytes())
    gateway(
        "agent",
        "add",
        name,
        tmp_path / "card.json",
        "--allow-unsigned=test",
        "--allow-private",
        "--ca",
        tmp_path / "ca.pem",
        *options,
    )
    gateway("agent", "approve", name)
    gateway.settle()
    return Line(gateway, agent, door, name)


def api_key(place, name):
    return {
        "securitySchemes": {"key": {"apiKeySecurityScheme": {"location": place, "name": name}}},
        "securityRequirements": [{"schemes": {"key": {"list": []}}}],
    }


def test_authorization_passes_unread_and_unrecorded(line):
    line.send("Hello", headers={"Authorization": f"Bearer {SECRET}", "X-API-Key": "other"})
    assert line.agent.received[0].headers["authorization"] == f"Bearer {SECRET}"
    assert "x-api-key" not in line.agent.received[0].headers
    assert SECRET not in json.dumps(line.gateway.entries())


@pytest.mark.parametrize("place", ["header", "query", "cookie"])
def test_only_the_place_that_the_card_names_passes(gateway, agent, door, place):
    line = Line(gateway, agent, door, card=json.dumps(agent.card(**api_key(place, "key"))))
    given = {"header": {"key": SECRET}, "query": {}, "cookie": {"Cookie": f"who={EMAIL}; key={SECRET}"}}[
        place
    ]
    reply = line.send(
        "Hello",
        headers={"Authorization": "Bearer other", **given},
        params={"key": SECRET} if place == "query" else {},
    )
    assert agent.received[0].everything.count(SECRET.encode()) == 1
    assert "authorization" in line.intent(reply)["dropped_headers"]
    assert b"other" not in agent.received[0].everything
    assert EMAIL.encode() not in agent.received[0].everything


def test_a_held_credential_replaces_the_callers(gateway, agent, door, tmp_path):
    secret = tmp_path / "secret"
    line = added(gateway, agent, door, tmp_path, "--credential", f"file:{secret}")
    line.assert_refused(line.send("Hello"), "no_credential")
    secret.write_text(f"{SECRET}\r\n")
    line.send("Hello", headers={"Authorization": "Bearer mine"})
    assert agent.received[0].headers["authorization"] == f"Bearer {SECRET}"
    assert SECRET not in gateway("agent", "show", line.name, "--json").stdout


def test_a_held_api_key_comes_from_the_gateways_variables(own_gateway, agent, tmp_path):
    own_gateway.env["PARTNER_KEY"] = "k&1"
    line = added(
        own_gateway.start(),
        agent,
        "routes",
        tmp_path,
        "--credential-kind=api-key",
        "--credential",
        "env:PARTNER_KEY",
        **api_key("query", "code"),
    )
    line.send("Hello", params={"code": "mine"})
    assert agent.received[0].target == "/a2a?code=k%261"


def test_an_oauth_token_is_fetched_once_and_again_when_rejected(gateway, agent, door, tmp_path):
    issuer = StubAgent()

    async def grant(request, received):
        return web.json_response({"access_token": f"access-{len(issuer.received)}", "expires_in": "3600"})

    async def reject_the_third(request, received):
        return web.Response(status=401) if len(agent.received) == 3 else await completed(request, received)

    issuer.answer, agent.answer = grant, reject_the_third
    (tmp_path / "secret").write_text("s3cret")
    options = (
        "--credential-kind=oauth",
        "--credential",
        f"file:{tmp_path}/secret",
        "--client-id=broker",
        f"--token-url={issuer.url}/token",
        "--scope=quote",
    )
    line = added(gateway, agent, door, tmp_path, *options)
    assert [line.send("Hello").status_code for _ in range(4)] == [200, 200, 401, 200]
    assert [each.headers["authorization"] for each in agent.received] == ["Bearer access-1"] * 3 + [
        "Bearer access-2"
    ]
    assert issuer.received[0].headers["authorization"] == f"Basic {b64encode(b'broker:s3cret').decode()}"
    assert issuer.received[0].body == b"grant_type=client_credentials&scope=quote"


def test_a_client_certificate(gateway, door, tmp_path):
    authority().issue_cert("gateway.example").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "client.pem"
    )
    with_it, without = (StubAgent(tls=True, client_certificates=True) for _ in range(2))
    line = added(gateway, with_it, door, tmp_path, "--client-certificate", f"file:{tmp_path}/client.pem")
    assert "result" in line.send("Hello").json()
    assert reason_of(Line(gateway, without, door).send("Hello")) in ("unreachable", "broken_reply")
    assert not without.received


def test_the_gateway_can_sit_behind_a_corporate_proxy(own_gateway, tmp_path):
    agent, asked = StubAgent(tls=True), []
    agent.interfaces = [{"url": f"https://partner.test:{agent.port}/a2a", "protocolBinding": "JSONRPC"}]
    # Loopback is never sent to a proxy, so the agent needs a name, and the name a resolver.
    (tmp_path / "sitecustomize.py").write_text(
        "import passavant_net.dialler\n"
        "async def resolve(host): return ['127.0.0.1']\n"
        "passavant_net.dialler.system_resolver = resolve\n"
    )
    own_gateway.env["PYTHONPATH"] = str(tmp_path)

    async def pump(reader, writer):
        while chunk := await reader.read(65_536):
            writer.write(chunk)
        writer.close()

    async def corporate(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        onward = await asyncio.open_connection("127.0.0.1", agent.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, onward[1]), pump(onward[0], writer), return_exceptions=True)

    port = in_background(asyncio.start_server(corporate, "127.0.0.1", 0)).sockets[0].getsockname()[1]
    own_gateway.env["PASSAVANT_UPSTREAM_PROXY"] = f"http://user:pw@127.0.0.1:{port}"
    assert "result" in Line(own_gateway.start(), agent, "routes").send(EMAIL).json()
    assert asked[0].startswith("CONNECT ")
    assert b64encode(b"user:pw").decode() in asked[0]
    assert EMAIL.encode() not in agent.received[0].body
