"""A client on the Python SDK 0.3. It knows nothing of the gateway."""

import asyncio
from functools import partial
from uuid import uuid4

from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.utils.signing import create_signature_verifier
from commands import channel, http, obey
from jwt import PyJWKSet

cards = {}


def part(text=None, data=None, file=None, name=None, type=None):
    if file:
        return types.FilePart(file=types.FileWithBytes(bytes=file, name=name, mime_type=type))
    return types.DataPart(data=data) if data else types.TextPart(text=text)


def dump(result):
    if isinstance(result, tuple):  # the task so far, and the event that changed it
        result = result[1] or result[0]
    return result.model_dump(mode="json", exclude_none=True)


async def perform(operation, url, binding, tls, *, keys=None, extension=None, **given):
    if operation == "card" or url not in cards:
        cards[url] = await A2ACardResolver(http(), url).get_agent_card()
    config = ClientConfig(
        streaming=operation != "send",
        polling=not given.get("blocking", True),
        httpx_client=http(),
        grpc_channel_factory=partial(channel, tls),
        supported_transports=[binding],
        extensions=[extension] if extension else [],
    )
    client = ClientFactory(config).create(cards[url])
    task = given.get("task")
    match operation:
        case "send" | "stream":
            message = types.Message(
                message_id=str(uuid4()),
                role=types.Role.user,
                parts=[part(**each) for each in given["parts"]],
                task_id=task,
                context_id=given.get("context"),
            )
            async for event in client.send_message(message):
                yield dump(event)
        case "subscribe":
            async for event in client.resubscribe(types.TaskIdParams(id=task)):
                yield dump(event)
        case "get":
            yield dump(await client.get_task(types.TaskQueryParams(id=task, history_length=5)))
        case "cancel":
            yield dump(await client.cancel_task(types.TaskIdParams(id=task)))
        case "card" | "extended_card":
            card = cards[url] if operation == "card" else await client.get_card()
            if keys:
                create_signature_verifier(lambda kid, _: PyJWKSet.from_dict(keys)[kid], ["ES256"])(card)
            yield dump(card)


asyncio.run(obey(perform))
