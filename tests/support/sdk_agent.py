"""An agent on the official Python SDK 1.x, served from a thread in all three bindings.

    with SdkAgent(behaviour, tls=True) as agent:
        gateway.approve(**agent.terms)

A behaviour is `async def behave(context, updater)`, with the SDK's RequestContext and TaskUpdater.
"""

import asyncio
import json
import socket
import ssl
import threading
from functools import cache
from typing import NamedTuple

import grpc
import httpx
import trustme
import uvicorn
from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill, Message, a2a_pb2_grpc
from a2a.utils.signing import create_agent_card_signer
from jwcrypto.jwk import JWK
from starlette.applications import Starlette
from starlette.routing import Mount


class Received(NamedTuple):
    message: Message
    tenant: str
    extensions: set[str]
    headers: dict[str, str]  # empty over gRPC


@cache
def authority():
    """The private CA of every test agent that has TLS."""
    return trustme.CA()


async def begin(context, updater):
    """Announce the task, unless this message continues one, and start work on it."""
    if not context.current_task:
        await updater.event_queue.enqueue_event(new_task_from_user_message(context.message))
    await updater.start_work()


async def echo(context, updater):
    """Send each part back as a chunk of one artifact."""
    await begin(context, updater)
    parts = context.message.parts
    for number, part in enumerate(parts):
        await updater.add_artifact([part], "echo", append=number > 0, last_chunk=number == len(parts) - 1)
    await updater.complete()


class SdkAgent(AgentExecutor):
    """`legacy` adds 0.3 to each binding, `signed` signs its cards with the key in `.keys`, and `push`
    holds httpx's options for sending push notifications."""

    def __init__(self, behaviour=echo, *, tls=False, tenant="", legacy=False, signed=False, push=None):
        self.behaviour, self.tls, self.tenant, self.legacy = behaviour, tls, tenant, legacy
        self.received = []
        self._key = JWK.generate(kty="EC", crv="P-256", kid="agent") if signed else None
        self.keys = self._key and {"keys": [self._key.export_public(as_dict=True)]}
        self._push = {"trust_env": False, **(push or {})}

    def __enter__(self):
        asyncio.run_coroutine_threadsafe(self._start(), _loop()).result(30)
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), _loop()).result(30)

    @property
    def terms(self):
        """What the registry needs to know of it."""
        terms = {"source": self.url, "ca_pem": authority().cert_pem.bytes().decode() if self.tls else ""}
        return terms | ({"jwks": json.dumps(self.keys)} if self.keys else {})

    async def execute(self, context, event_queue):
        headers = context.call_context.state.get("headers", {})
        self.received.append(Received(context.message, context.tenant, context.requested_extensions, headers))
        await self.behaviour(context, TaskUpdater(event_queue, context.task_id, context.context_id))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def _start(self):
        certificate = authority().issue_cert("localhost") if self.tls else None
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._grpc = grpc.aio.server()
        scheme, host = ("https", "localhost") if self.tls else ("http", "127.0.0.1")
        self.url = f"{scheme}://{host}:{listener.getsockname()[1]}"
        self.grpc_address = f"{host}:{_bind(self._grpc, certificate)}"
        self.card = self._card("echo")

        self._pusher = httpx.AsyncClient(**self._push)
        configs = InMemoryPushNotificationConfigStore()
        handler = self._handler = DefaultRequestHandler(
            self,
            InMemoryTaskStore(),
            self.card,
            push_config_store=configs,
            push_sender=BasePushNotificationSender(self._pusher, configs),
            extended_agent_card=self._card("echo", "members-only"),
        )
        a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), self._grpc)
        if self.legacy:
            a2a_v0_3_pb2_grpc.add_A2AServiceServicer_to_server(CompatGrpcHandler(handler), self._grpc)
        await self._grpc.start()

        routes = [
            *create_agent_card_routes(self.card),
            *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=self.legacy),
            Mount("/rest", routes=create_rest_routes(handler, enable_v0_3_compat=self.legacy)),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes), log_config=None, lifespan="off", timeout_graceful_shutdown=1
        )
        config.load()
        if certificate:
            config.ssl = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(config.ssl)
        self._http = uvicorn.Server(config)
        self._serving = asyncio.create_task(self._http.serve([listener]))

    async def _stop(self):
        self._http.should_exit = True
        await self._handler.aclose()
        await asyncio.gather(self._serving, self._grpc.stop(None), self._pusher.aclose())

    def _card(self, *skills):
        urls = {"JSONRPC": f"{self.url}/rpc", "HTTP+JSON": f"{self.url}/rest", "GRPC": self.grpc_address}
        card = AgentCard(
            name="Test agent",
            description="Does as its test says.",
            version="1.0.0",
            supported_interfaces=[
                AgentInterface(
                    url=url, protocol_binding=binding, protocol_version=version, tenant=self.tenant
                )
                for version in (("1.0", "0.3") if self.legacy else ("1.0",))
                for binding, url in urls.items()
            ],
            capabilities=AgentCapabilities(streaming=True, push_notifications=True, extended_agent_card=True),
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[AgentSkill(id=name, name=name, description=name, tags=["test"]) for name in skills],
        )
        if not self._key:
            return card
        pem = self._key.export_to_pem(private_key=True, password=None)
        return create_agent_card_signer(pem, {"alg": "ES256", "kid": "agent", "typ": "JOSE"})(card)


def _bind(server, certificate):
    if not certificate:
        return server.add_insecure_port("127.0.0.1:0")
    pair = certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes()
    return server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair]))


@cache
def _loop():
    """One for all agents, because gRPC's poller is shared by the whole process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
