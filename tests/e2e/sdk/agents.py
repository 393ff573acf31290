"""One scripted agent, on each SDK. The text of a message is its cue:

greet   a message in reply, and no task
ask     a task that stops for input
wait    a task that works until it is cancelled
pulse   the same, saying so again and again
other   a task that streams the message's parts back
"""

import asyncio
import json
import ssl
from base64 import b64encode

import httpx
from a2a.helpers import new_text_message, new_text_part
from google.protobuf.json_format import MessageToDict

from tests.e2e.sdk.processes import Program, command
from tests.support.sdk_agent import SdkAgent, authority, begin, echo


def start_agent(sdk, pem, tenant):
    """`pem` is the file of its key and certificate, for TLS."""
    if sdk == "python-1":
        return InThread(scripted, tls=bool(pem), tenant=tenant, legacy=not tenant, signed=True)
    return InProcess(sdk, pem, tenant)


async def scripted(context, updater):
    match context.get_user_input():
        case "greet":
            await updater.event_queue.enqueue_event(new_text_message("hello", context_id=context.context_id))
        case "ask":
            await begin(context, updater)
            await updater.requires_input(updater.new_agent_message([new_text_part("which?")]))
        case "wait":
            await begin(context, updater)
            await asyncio.Event().wait()
        case "pulse":
            await begin(context, updater)
            while True:
                await asyncio.sleep(0.02)
                await updater.start_work()
        case _:
            await echo(context, updater)


class InThread(SdkAgent):
    def heard(self):
        return [
            {
                "parts": [_plain(part) for part in each.message.parts],
                "tenant": each.tenant,
                "extensions": list(each.extensions),
            }
            for each in self.received
        ]


class InProcess(Program):
    def __init__(self, sdk, pem, tenant):
        options = {name: str(value) for name, value in {"pem": pem, "tenant": tenant}.items() if value}
        super().__init__([*command(sdk, "agent"), json.dumps(options)], {})
        self._trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority().configure_trust(self._trust)
        self.url = self.hear()["url"]
        self.terms = {"source": self.url, "ca_pem": authority().cert_pem.bytes().decode() if pem else ""}

    def heard(self):
        return httpx.get(f"{self.url}/heard", verify=self._trust, trust_env=False).json()


def _plain(part):
    if part.raw:
        return {"file": b64encode(part.raw).decode(), "name": part.filename, "type": part.media_type}
    return MessageToDict(part)
