"""A client on the Python SDK 1.x. It knows nothing of the gateway."""

import asyncio
from base64 import b64decode
from functools import partial
from uuid import uuid4

from a2a import types
from a2a.client import A2ACardResolver, ClientCallContext, ClientConfig, create_client
from a2a.helpers import new_data_part, new_raw_part, new_text_part
from a2a.utils.signing import create_signature_verifier
from commands import channel, http, obey
from google.protobuf.json_format import MessageToDict
from jwt import PyJWKSet

cards = {}


def part(text=None, data=None, file=None, name=None, type=None):
    if file:
        return new_raw_part(b64decode(file), type, name)
    return new_data_part(data) if data else new_text_part(text)


async def perform(operation, url, binding, tls, *, keys=None, extension=None, **given):
    if operation == "card" or url not in cards:
        cards[url] = await A2ACardResolver(http(), url).get_agent_card()
    config = ClientConfig(
        streaming=operation != "send",
        polling=not given.get("blocking", True),
        httpx_client=http(),
        grpc_channel_factory=partial(channel, tls),
        supported_protocol_bindings=[binding],
    )
    client = await create_client(cards[url], config)
    task = given.get("task")
    match operation:
        case "send" | "stream":
            message = types.Message(
                message_id=str(uuid4()),
                role=types.Role.ROLE_USER,
                parts=[part(**each) for each in given["parts"]],
                task_id=task,
                context_id=given.get("context"),
            )
            context = ClientCallContext(
                service_parameters={"A2A-Extensions": extension} if extension else None
            )
            async for event in client.send_message(
                types.SendMessageRequest(message=message), context=context
            ):
                yield MessageToDict(event)
        case "subscribe":
            async for event in client.subscribe(types.SubscribeToTaskRequest(id=task)):
                yield MessageToDict(event)
        case "get":
            yield MessageToDict(await client.get_task(types.GetTaskRequest(id=task, history_length=5)))
        case "list":
            request = types.ListTasksRequest(
                context_id=given["context"], page_size=10, include_artifacts=True
            )
            yield MessageToDict(await client.list_tasks(request))
        case "cancel":
            yield MessageToDict(await client.cancel_task(types.CancelTaskRequest(id=task)))
        case "card" | "extended_card":
            card = cards[url]
            if operation == "extended_card":
                card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
            if keys:
                create_signature_verifier(lambda kid, _: PyJWKSet.from_dict(keys)[kid], ["ES256"])(card)
            yield MessageToDict(card)


asyncio.run(obey(perform))
