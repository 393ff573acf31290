"""Push configurations of a held task, between the Python SDK's client and its server."""

import asyncio

import grpc
import httpx
import pytest
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_part
from aiohttp import web

from tests.support import reviewer
from tests.support.running import eventually
from tests.support.sdk_agent import SdkAgent, begin
from tests.support.stub_agent import StubAgent


async def acknowledge(request, received):
    return web.Response()


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
@pytest.mark.parametrize(("version", "tenant"), [("1.0", ""), ("1.0", "north"), ("0.3", "")])
def test_a_callback_registered_while_it_waits_hears_from_the_agent(gateway, binding, version, tenant):
    receiver, finish = StubAgent(), []
    receiver.answer = acknowledge

    async def work(context, updater):
        await begin(context, updater)
        while not finish:
            await asyncio.sleep(0.01)
        await updater.complete()

    async def converse(card):
        async with httpx.AsyncClient(proxy=gateway.proxy, trust_env=False) as http:
            config = ClientConfig(
                streaming=False,
                httpx_client=http,
                grpc_channel_factory=lambda url: grpc.aio.insecure_channel(
                    url, [("grpc.http_proxy", gateway.proxy)]
                ),
                supported_protocol_bindings=[binding],
            )
            client = await create_client(card, config)
            message = types.Message(
                message_id=receiver.url[-5:], role="ROLE_USER", parts=[new_text_part("Go")]
            )
            [reply] = [each async for each in client.send_message(types.SendMessageRequest(message=message))]
            names = {"task_id": reply.task.id, "id": "mine"}
            asked = types.TaskPushNotificationConfig(**names, url=receiver.url, token="ours")
            assert (await client.create_task_push_notification_config(asked)).url == receiver.url

            async def kept():
                config = await client.get_task_push_notification_config(
                    types.GetTaskPushNotificationConfigRequest(**names)
                )
                return config.task_id, config.url, config.token

            assert await kept() == (reply.task.id, receiver.url, "ours")
            assert reviewer.send_on(gateway, reply.task.id) == "sent"
            eventually(lambda: registered(reply.task.id))
            assert await kept() == (reply.task.id, receiver.url, "ours")  # the agent's answer, this time
            await client.close()
            return reply.task.id

    def registered(task):
        return any(e.get("task_id") == task and e.get("operation") == "get" for e in gateway.entries())

    with SdkAgent(work, legacy=not tenant, tenant=tenant) as agent:
        gateway.approve(**agent.terms, zone="local")
        gateway.publish(reviewer.HOLD_EVERY_MESSAGE)
        card = types.AgentCard()
        card.CopyFrom(agent.card)
        del card.supported_interfaces[:]
        card.supported_interfaces.extend(
            each for each in agent.card.supported_interfaces if each.protocol_version == version
        )
        task = asyncio.run(converse(card))
        finish.append(True)
        [told] = eventually(
            lambda: [
                each
                for each in receiver.received
                if b"statusUpdate" in each.body and b"COMPLETED" in each.body
            ]
        )
    assert told.json["statusUpdate"]["taskId"] == task
    assert told.headers["x-a2a-notification-token"] == "ours"
    receiver.close()
