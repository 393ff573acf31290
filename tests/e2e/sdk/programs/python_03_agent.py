"""The scripted agent (see agents.py) on the Python SDK 0.3. It prints its address."""

import asyncio
import json
import socket
import sys
from pathlib import Path

import grpc
import uvicorn
from a2a import types
from a2a.grpc import a2a_pb2_grpc
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils import new_agent_text_message, new_task
from commands import say
from starlette.responses import JSONResponse

heard = []


def plain(part):
    if part.kind == "file":
        return {"file": part.file.bytes, "name": part.file.name, "type": part.file.mime_type}
    return {"data": part.data} if part.kind == "data" else {"text": part.text}


class Scripted(AgentExecutor):
    def __init__(self):
        self._waiting = {}

    async def execute(self, context, event_queue):
        parts = context.message.parts
        heard.append(
            {"parts": [plain(part.root) for part in parts], "extensions": list(context.requested_extensions)}
        )
        cue = context.get_user_input()
        if cue == "greet":
            await event_queue.enqueue_event(new_agent_text_message("hello", context.context_id))
            return
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if not context.current_task:
            await event_queue.enqueue_event(new_task(context.message))
        await updater.start_work()
        if cue == "ask":
            await updater.requires_input(
                updater.new_agent_message([types.TextPart(text="which?")]), final=True
            )
        elif cue in ("wait", "pulse"):
            self._waiting[context.task_id] = updater
            while context.task_id in self._waiting:
                await asyncio.sleep(0.02)
                if cue == "pulse" and context.task_id in self._waiting:
                    await updater.start_work()
        else:
            for number, part in enumerate(parts):
                await updater.add_artifact(
                    [part], "echo", append=number > 0, last_chunk=number == len(parts) - 1
                )
            await updater.complete()

    async def cancel(self, context, event_queue):
        # The queue given here is a branch, which the task's open streams don't read.
        await self._waiting.pop(context.task_id).cancel()


def card_of(urls, *skills):
    return types.AgentCard(
        name="Test agent",
        description="Does as its test says.",
        version="1.0.0",
        url=urls["JSONRPC"],
        additional_interfaces=[types.AgentInterface(transport=name, url=url) for name, url in urls.items()],
        capabilities=types.AgentCapabilities(streaming=True),
        supports_authenticated_extended_card=True,
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[types.AgentSkill(id=name, name=name, description=name, tags=["test"]) for name in skills],
    )


async def main(pem=None):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = grpc.aio.server()
    if pem:
        both = Path(pem).read_bytes()
        port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(both, both)]))
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    scheme, host = ("https", "localhost") if pem else ("http", "127.0.0.1")
    url = f"{scheme}://{host}:{listener.getsockname()[1]}"
    urls = {"JSONRPC": f"{url}/rpc", "HTTP+JSON": f"{url}/rest", "GRPC": f"{host}:{port}"}
    card, extended = card_of(urls, "echo"), card_of(urls, "echo", "members-only")

    handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore())
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(extended, handler), server)
    app = A2AStarletteApplication(card, handler, extended).build(rpc_url="/rpc")
    app.mount("/rest", A2ARESTFastAPIApplication(card, handler, extended).build())
    app.add_route("/heard", lambda _: JSONResponse(heard))
    await server.start()
    say(url=url)
    await uvicorn.Server(uvicorn.Config(app, log_level="error", ssl_certfile=pem)).serve([listener])


asyncio.run(main(**json.loads(sys.argv[1])))
