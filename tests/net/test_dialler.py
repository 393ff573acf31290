"""Every name here is answered by a stub resolver, and every server is the test's own."""

import asyncio
import base64
import gzip
import socket
import ssl

import pytest
import trustme

from passavant_net import DIAL_FAILURES, Cause, DialError, Dialler, Reach, explain

PRIVATE = Reach(allow_private=True)
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nSet-Cookie: a=b\r\n\r\nok"
CA = trustme.CA()
TRUSTING = Reach(allow_private=True, ca_pem=CA.cert_pem.bytes().decode())


class Names:
    def __init__(self):
        self.known = {"agent.test": ["127.0.0.1"], "other.test": ["127.0.0.1"]}
        self.asked = []

    async def __call__(self, host):
        self.asked.append(host)
        if host not in self.known:
            raise socket.gaierror
        return self.known[host]


class Server:
    """Gives each request the next reply, and the last one from then on. None hangs up."""

    def __init__(self, replies):
        self.replies, self.requests, self.connections = list(replies), [], []

    async def __call__(self, reader, writer):
        self.connections.append(writer)
        try:
            while True:
                self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
                reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
                if reply is None:
                    break
                writer.write(reply)
        except (asyncio.IncompleteReadError, OSError):
            pass
        writer.close()


@pytest.fixture
async def serve():
    started = []

    async def start(*replies, tls=None):
        server = Server(replies or [OK])
        started.append(await asyncio.start_server(server, "127.0.0.1", 0, ssl=tls))
        server.port = started[-1].sockets[0].getsockname()[1]
        server.url = f"{'https' if tls else 'http'}://agent.test:{server.port}/path?key=hunter2"
        return server

    yield start
    for listener in started:
        listener.close()


@pytest.fixture
def names():
    return Names()


@pytest.fixture
async def dialler(names):
    async with Dialler(resolver=names) as dialler:
        yield dialler


def server_tls():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    CA.issue_cert("agent.test").configure_cert(context)
    return context


async def failure(attempt):
    with pytest.raises(DIAL_FAILURES) as caught:
        await attempt
    error = explain(caught.value)
    assert "hunter2" not in str(error)
    return error


def get(dialler, server, headers=None):
    origin = ("http", "agent.test", server.port)
    return dialler.connections.request(origin, PRIVATE, "GET", "/path?key=hunter2", headers or {})


@pytest.mark.parametrize("headers", [{"A": "x\r\nB: y"}, {"A\r\nB": "y"}, {"A": "x\0"}])
async def test_a_header_cannot_add_a_line(dialler, serve, headers):
    server = await serve()
    assert (await failure(get(dialler, server, headers))).cause is Cause.SETTINGS
    assert not server.connections


async def test_an_interim_reply_is_passed_over_and_an_unread_one_never_reaches_the_next_call(dialler, serve):
    half = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf"
    server = await serve(b"HTTP/1.1 103 Early Hints\r\n\r\n" + half, OK)
    with await get(dialler, server) as reply:
        assert reply.status == 200
    with await get(dialler, server) as reply:
        assert not (await reply.content.readany()).startswith(b"HTTP")
    assert len(server.connections) == 2


async def test_a_request_adds_no_header_keeps_no_cookie_and_reuses_its_connection(dialler, serve):
    server = await serve()
    for _ in range(2):
        with await get(dialler, server) as reply:
            assert await reply.content.read() == b"ok"
    assert (
        server.requests == [f"GET /path?key=hunter2 HTTP/1.1\r\nHost: agent.test:{server.port}\r\n\r\n"] * 2
    )
    assert len(server.connections) == 1


@pytest.mark.parametrize("host", ["agent.test", "127.0.0.1", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_refused_by_name_and_as_a_literal(dialler, serve, host):
    server = await serve()
    for attempt in (
        dialler.fetch(f"https://{host}:{server.port}/", Reach()),
        dialler.open_tunnel(host.strip("[]"), server.port, Reach()),
        dialler.address(host.strip("[]"), server.port, Reach()),
    ):
        error = await failure(attempt)
        assert (error.cause, error.maybe_sent) == (Cause.ADDRESS_REFUSED, False)
        assert "not a public address" in str(error)
    assert not server.connections


async def test_plain_http_is_refused_before_any_look_up(dialler, names):
    assert "plain HTTP" in str(await failure(dialler.fetch("http://agent.test/", Reach())))
    assert not names.asked


async def test_dns_rebinding_finds_no_second_look_up(dialler, names, serve):
    server = await serve(tls=server_tls())
    assert (await dialler.fetch(server.url, TRUSTING)).body == b"ok"
    assert names.asked == ["agent.test"]


async def test_only_the_allowed_addresses_of_a_name_are_offered(dialler, names):
    names.known["mixed.test"] = ["10.0.0.1", "2606:2800:220:1::1", "93.184.216.34"]
    assert await dialler.address("mixed.test", 443, Reach()) == "93.184.216.34"


async def test_a_certificate_must_be_trusted_and_fit_the_name(dialler, serve):
    server = await serve(tls=server_tls())
    for url, reach in ((server.url, PRIVATE), (server.url.replace("agent", "other"), TRUSTING)):
        error = await failure(dialler.fetch(url, reach))
        assert (error.cause, error.maybe_sent) == (Cause.TLS, False)
        assert "certificate" in str(error)
    assert not server.requests


async def test_a_client_certificate_is_presented(dialler, serve, tmp_path):
    tls = server_tls()
    tls.verify_mode = ssl.CERT_REQUIRED
    CA.configure_trust(tls)
    server = await serve(tls=tls)
    pem = str(tmp_path / "client.pem")
    identified = TRUSTING._replace(client_certificate=(pem, pem))
    await failure(dialler.fetch(server.url, TRUSTING))
    assert (await failure(dialler.fetch(server.url, identified))).cause is Cause.SETTINGS
    assert not server.requests
    CA.issue_cert("gateway.test").private_key_and_cert_chain_pem.write_to_path(pem)
    assert (await dialler.fetch(server.url, identified)).body == b"ok"


async def test_a_redirect_is_never_followed(dialler, serve):
    elsewhere = await serve()
    head = f"HTTP/1.1 307 Moved\r\nLocation: {elsewhere.url}\r\nContent-Length: 0\r\n\r\n"
    server = await serve(head.encode())
    with await get(dialler, server) as reply:
        assert reply.status == 307
    error = await failure(dialler.fetch(server.url, PRIVATE))
    assert error.cause is Cause.REDIRECT
    assert f"agent.test:{elsewhere.port}" in str(error)
    assert not elsewhere.connections


async def test_a_request_is_not_sent_again_when_the_connection_drops(dialler, serve):
    server = await serve(OK, None, OK)
    await dialler.fetch(server.url, PRIVATE)
    error = await failure(get(dialler, server))
    assert (error.cause, error.maybe_sent, len(server.requests)) == (Cause.CONNECTION, True, 2)


@pytest.mark.parametrize("bound", ["127.0.0.1", "0.0.0.0"])
async def test_its_own_listeners_are_no_destination(names, serve, bound):
    own, other = await serve(), await serve()
    async with Dialler(resolver=names, own_listeners=[(bound, own.port)]) as dialler:
        assert "own listener" in str(await failure(dialler.fetch(own.url, PRIVATE)))
        assert not own.connections
        assert (await dialler.fetch(other.url, PRIVATE)).status == 200


async def test_a_fetch_is_limited_in_inflated_size_and_a_request_inflates_nothing(dialler, serve):
    packed = gzip.compress(bytes(5_000_000))
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)
    server = await serve(head + packed)
    assert (await failure(dialler.fetch(server.url, PRIVATE))).cause is Cause.TOO_LARGE
    with await get(dialler, server) as reply:
        assert await reply.content.read() == packed


async def test_each_failure_names_its_cause_and_whether_the_request_may_have_left(dialler, serve):
    silent, babbling = await serve(b""), await serve(b"hunter2\r\n\r\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, cause, words, maybe_sent in [
            ("https://unknown.test/", Cause.DNS, "unknown.test", False),
            (f"http://agent.test:{closed.getsockname()[1]}/", Cause.CONNECTION, "refused", False),
            ("ftp://agent.test/?hunter2", Cause.ADDRESS_REFUSED, "http(s)", False),
            (babbling.url, Cause.BROKEN_REPLY, "not HTTP", True),
        ]:
            error = await failure(dialler.fetch(url, PRIVATE))
            assert (error.cause, words in str(error), error.maybe_sent) == (cause, True, maybe_sent)
    error = await failure(dialler.fetch(silent.url, PRIVATE, timeout=0.1))
    assert (error.cause, error.maybe_sent) == (Cause.TIMEOUT, True)


async def test_a_handshake_that_never_ends_times_out_unsent(names):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        async with Dialler(resolver=names, connect_timeout=0.2) as dialler:
            error = await failure(dialler.fetch(f"https://agent.test:{deaf.getsockname()[1]}/", PRIVATE))
    assert (error.cause, error.maybe_sent) == (Cause.TIMEOUT, False)


async def test_proxy_variables_are_ignored(dialler, serve, monkeypatch):
    proxy, server = await serve(), await serve()
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
    await dialler.fetch(server.url, PRIVATE)
    assert (len(proxy.requests), len(server.requests)) == (0, 1)


async def test_a_corporate_proxy_gets_the_credentials_and_tls_is_checked_through_it(names):
    seen = []

    async def proxy_and_agent(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await writer.start_tls(server_tls())
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(OK)
        writer.close()

    names.known.clear()  # as where only the proxy can resolve outside names
    async with await asyncio.start_server(proxy_and_agent, "127.0.0.1", 0) as proxy:
        url = f"http://ann:p%40ss@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        async with Dialler(proxy=url, resolver=names) as dialler:
            assert (await dialler.fetch("https://agent.test/", Reach(ca_pem=TRUSTING.ca_pem))).body == b"ok"
            assert await dialler.address("agent.test", 443, Reach()) == "agent.test"
    assert seen[0].startswith("CONNECT agent.test:443 HTTP/1.1\r\n")
    assert f"Basic {base64.b64encode(b'ann:p@ss').decode()}\r\n" in seen[0]
    assert "Proxy-Authorization" not in seen[1]


async def test_address_rules_hold_behind_a_proxy_and_its_refusals_are_named(names, serve):
    proxy = await serve(b"HTTP/1.1 407 Who\r\n\r\n")
    async with Dialler(proxy=f"ann:hunter2@127.0.0.1:{proxy.port}", resolver=names) as dialler:
        assert (await failure(dialler.fetch("https://agent.test/", Reach()))).cause is Cause.ADDRESS_REFUSED
        assert "plain name" in str(await failure(dialler.open_tunnel("a\r\nb", 443, Reach())))
        assert not proxy.connections
        assert "407" in str(await failure(dialler.fetch("https://outside.test/", Reach())))
    own = [("127.0.0.1", proxy.port)]
    async with Dialler(proxy=f"127.0.0.1:{proxy.port}", resolver=names, own_listeners=own) as dialler:
        assert "itself" in str(await failure(dialler.fetch("https://outside.test/", Reach())))


async def test_a_tunnel_keeps_the_bytes_that_follow_the_proxys_answer(names, serve):
    proxy = await serve(b"HTTP/1.0 200 OK\r\n\r\nhello")
    dialler = Dialler(proxy=f"127.0.0.1:{proxy.port}", resolver=names)
    reader, writer = await dialler.open_tunnel("outside.test", 443, Reach())
    assert await reader.readexactly(5) == b"hello"
    writer.close()


def test_the_no_proxy_list_takes_names_and_ranges():
    dialler = Dialler(proxy="http://proxy.test:3128", no_proxy=[" .Corp.test", "*.svc", "10.0.0.0/8", ""])
    for host in ("corp.test", "a.corp.test", "a.b.svc", "10.1.2.3", "localhost", "127.0.0.1", "::1"):
        assert dialler.proxy_for(host) is None
    for host in ("notcorp.test", "corp.test.example", "11.0.0.1"):
        assert dialler.proxy_for(host) == "http://proxy.test:3128"


@pytest.mark.parametrize("proxy", ["socks5://ann:hunter2@proxy.test", "http://ann:hunter2", "http://"])
def test_a_bad_proxy_setting_is_refused_without_quoting_it(proxy):
    with pytest.raises(DialError, match="must be given as") as caught:
        Dialler(proxy=proxy)
    assert "hunter2" not in str(caught.value)
