"""JSON-RPC and REST: one request out, and its reply relayed as it comes."""

import asyncio

import aiohttp
from yarl import URL

from passavant_egress.refusal import Reason, Refusal
from passavant_egress.upstream.relay import Relay
from passavant_protocol import sse
from passavant_protocol.errors import WireError
from passavant_protocol.http import MAX_BODY_BYTES, Headers, Request, Response, TooLarge, inflate, media_type
from passavant_protocol.strict_json import dumps, loads
from passavant_protocol.urls import Url

KEEP_ALIVE_SECONDS = 3.0  # Python clients give up after 5
# A longer reply is relayed without being read, since parsing it would hold up other calls.
MAX_READ_BYTES = 16 * 2**20

# One hop's own, a way round the gateway (alt-svc), or the gateway's to set.
_NOT_RELAYED = frozenset(
    {"connection", "keep-alive", "transfer-encoding", "content-length", "trailer", "upgrade"}
    | {"proxy-authenticate", "alt-svc", "passavant-verdict"}
)


async def exchange(session: aiohttp.ClientSession, url: Url, request: Request, relay: Relay) -> None:
    path = url.path.removesuffix("/") + request.path if request.path else url.path
    query = "&".join(filter(None, (url.query, request.query)))
    address = URL(f"{url.origin}{path}?{query}" if query else f"{url.origin}{path}", encoded=True)
    request.headers["accept-encoding"] = "identity"
    async with session.request(
        request.method, address, data=request.body or None, headers=request.headers
    ) as reply:
        relay.heard(reply.status)
        if 300 <= reply.status < 400:
            raise Refusal(Reason.REDIRECTED, f"the agent answered with a redirect ({reply.status})")
        phrase = reply.reason or ""
        head = Response(reply.status, _relayed(reply), phrase=phrase if phrase.isascii() else "")
        encoding = reply.headers.get("content-encoding", "")
        if media_type(reply.headers.get("content-type", "")) != "text/event-stream":
            await (_edit_whole if relay.editor else _relay_body)(reply.content, head, encoding, relay)
        elif encoding.lower() in ("", "identity") and not relay.editor:
            await _relay_events(reply.content, head, relay)
        else:
            raise WireError("it is an event stream that was not asked for, or is compressed")


def _relayed(reply: aiohttp.ClientResponse) -> Headers:
    return [
        (name, value)
        for name, value in reply.headers.items()
        if name.lower() not in _NOT_RELAYED and value.isprintable()
    ]


async def _relay_body(content: aiohttp.StreamReader, head: Response, encoding: str, relay: Relay) -> None:
    head.body = await content.readany()
    if content.at_eof():
        _follow(relay, head.body, encoding)
        await relay.send(head)
        return
    chunk, kept = head.body, bytearray()
    await relay.begin(head)
    while chunk:
        await relay.outlet.write(chunk)
        if len(kept) <= MAX_READ_BYTES:
            kept += chunk
        chunk = await content.readany()
    _follow(relay, bytes(kept), encoding)
    await relay.end([])


async def _edit_whole(content: aiohttp.StreamReader, head: Response, encoding: str, relay: Relay) -> None:
    assert relay.editor
    body = bytearray()
    async for chunk in content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise TooLarge
    if head.status < 300:
        tree = loads(inflate(bytes(body), encoding))
        relay.progress.read(tree)
        await relay.editor(tree)
        head.headers = [
            field for field in head.headers if field[0].lower() not in ("content-encoding", "etag")
        ]
        body[:] = dumps(tree)
    head.body = bytes(body)
    await relay.send(head)


async def _relay_events(content: aiohttp.StreamReader, head: Response, relay: Relay) -> None:
    """Whole events only, so that an error can always be put between two."""
    await relay.begin(head, events=True)
    reader = sse.EventReader()
    loop = asyncio.get_running_loop()
    written = loop.time()
    while not content.at_eof():
        try:
            async with asyncio.timeout_at(written + KEEP_ALIVE_SECONDS if reader.holding else None):
                blocks = reader.feed(await content.readany())
        except TimeoutError:
            blocks = [sse.Block(sse.KEEP_ALIVE)]
        if blocks:
            await _pass_on(blocks, relay)
            written = loop.time()
    await _pass_on(reader.finish(), relay)
    await relay.end([])


async def _pass_on(blocks: list[sse.Block], relay: Relay) -> None:
    for block in blocks:
        if block.data:
            _follow(relay, block.data)
    if blocks:
        await relay.outlet.write(b"".join([block.raw for block in blocks]))


def _follow(relay: Relay, payload: bytes, encoding: str = "") -> None:
    try:
        if payload:
            relay.progress.read(loads(inflate(payload, encoding)) if len(payload) <= MAX_READ_BYTES else None)
    except WireError:
        relay.progress.read(None)
