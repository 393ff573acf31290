"""A hand-written agent that keeps the exact bytes it receives, and answers as a test tells it to."""

import asyncio
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import grpc
import trustme
from aiohttp import web

TASK = {"id": "0b9c6f0e-6f0e-4c53-9d53-2f3f7c1d9a10", "contextId": "5d1f0c1e-8a57-4b0b-b0a3-7e3c2b9f4d21"}


@cache
def authority():
    return trustme.CA()


@cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def in_background(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop()).result(60)


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def everything(self):
        return f"{self.target} {self.headers} ".encode() + self.body


async def completed(request, received):
    task = {**TASK, "status": {"state": "TASK_STATE_COMPLETED"}}
    if b'"jsonrpc"' in received.body:
        return web.json_response({"jsonrpc": "2.0", "id": received.json.get("id"), "result": {"task": task}})
    return web.json_response({"task": task})


async def open_events(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


class StubAgent:
    """JSON-RPC at /a2a and REST under /rest. `answer(request, received)` gives each reply."""

    def __init__(self, *, tls=False, client_certificates=False):
        self.received = []
        self.answer = completed
        self.grpc_answer = lambda request, context: iter([b""])
        self.connections = 0
        self._grpc = None
        context = None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority().issue_cert("localhost", "127.0.0.1", "partner.test").configure_cert(context)
            if client_certificates:
                authority().configure_trust(context)
                context.verify_mode = ssl.CERT_REQUIRED
        in_background(self._start(context))
        self.url = f"https://localhost:{self.port}" if tls else f"http://127.0.0.1:{self.port}"
        self.ca_pem = authority().cert_pem.bytes().decode() if tls else ""
        self.interfaces = [
            {"url": f"{self.url}/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
            {"url": f"{self.url}/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
        ]

    def card(self, **fields):
        return {
            "name": "Stub",
            "description": "Answers tests.",
            "version": "3.1.0",
            "supportedInterfaces": self.interfaces,
            "capabilities": {"streaming": True, "pushNotifications": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [],
            **fields,
        }

    def add_grpc(self):
        stub = self

        class Everything(grpc.GenericRpcHandler):
            def service(self, details):
                def serve(request, context):
                    stub.received.append(
                        Received("POST", details.method, dict(details.invocation_metadata), request)
                    )
                    return stub.grpc_answer(request, context)

                return grpc.unary_stream_rpc_method_handler(serve)

        self._grpc = grpc.server(ThreadPoolExecutor(4), [Everything()], options=[("grpc.so_reuseport", 0)])
        self.grpc_address = f"127.0.0.1:{self._grpc.add_insecure_port('127.0.0.1:0')}"
        self._grpc.start()
        self.interfaces.append(
            {"url": self.grpc_address, "protocolBinding": "GRPC", "protocolVersion": "1.0"}
        )
        return self

    def close(self):
        """Drops its connections, but keeps its port, which the gateway may not yet know to be revoked."""
        in_background(self._server.shutdown(0.01))
        self.grpc_answer = lambda request, context: iter(())
        _closed.append(self)

    def go_away(self):
        _loop().call_soon_threadsafe(self._listener.close)
        in_background(self._server.shutdown(0.01))

    async def _start(self, context):
        self._server = web.Server(
            self._serve, handler_cancellation=True, auto_decompress=False, max_field_size=2**16
        )

        def connected():
            self.connections += 1
            return self._server()

        self._listener = await _loop().create_server(connected, "127.0.0.1", 0, ssl=context)
        self.port = self._listener.sockets[0].getsockname()[1]

    async def _serve(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.method, request.raw_path, headers, await request.content.read())
        self.received.append(received)
        return await self.answer(request, received)


_closed = []
