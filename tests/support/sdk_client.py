"""An unmodified client of the official Python SDK 1.x, held to one binding and version."""

import uuid

from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.types import Message, Part, SendMessageRequest


async def sdk_client(http, url, binding="JSONRPC", version="1.0", **config):
    card = await A2ACardResolver(http, url).get_agent_card()
    wanted = [
        each
        for each in card.supported_interfaces
        if (each.protocol_binding, each.protocol_version) == (binding, version)
    ]
    del card.supported_interfaces[:]
    card.supported_interfaces.extend(wanted)
    return ClientFactory(
        ClientConfig(httpx_client=http, supported_protocol_bindings=[binding], **config)
    ).create(card)


def asking(text, configuration=None, **fields):
    message = Message(message_id=str(uuid.uuid4()), role="ROLE_USER", parts=[Part(text=text)], **fields)
    return SendMessageRequest(message=message, configuration=configuration)
