"""The broker: a plain client of the official SDK. Only its environment sends it through passavant."""

import asyncio
from typing import NamedTuple

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_data_part, new_message, new_text_part
from a2a.types import Message, Part, Role, SendMessageRequest, TaskState

from passavant.demo.agents import Facts
from passavant.demo.checks import PATIENCE_SECONDS


class Application(NamedTuple):
    applicant: Facts
    finances: Facts
    home: Facts

    def for_underwriter(self) -> Message:
        text = "Please assess {name} ({email}) for a 30-year loan.".format_map(self.applicant)
        applicant = {field: value for field, value in self.applicant.items() if field != "email"}
        return message(text, new_data_part({"applicant": applicant, **self.finances}))

    def for_research(self) -> Message:
        return message("Is this a fair price?", new_data_part(self.home))

    def for_judge(self, findings: Facts) -> Message:
        return message(
            "Decide this case.", new_data_part({"applicant": {"name": self.applicant["name"]}, **findings})
        )


class Reply(NamedTuple):
    task: str
    state: str
    text: str
    facts: Facts


def message(text: str, *parts: Part) -> Message:
    return new_message([new_text_part(text), *parts], role=Role.ROLE_USER)


def ask(url: str, question: Message) -> Reply:
    return asyncio.run(_ask(url, question))


async def _ask(url: str, question: Message) -> Reply:
    async with httpx.AsyncClient(timeout=PATIENCE_SECONDS) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        events = [event async for event in client.send_message(SendMessageRequest(message=question))]
    update = events[-1].status_update
    state = TaskState.Name(update.status.state).removeprefix("TASK_STATE_").lower().replace("_", "-")
    facts: Facts = next(iter(get_data_parts(update.status.message.parts)), {})
    return Reply(update.task_id, state, get_message_text(update.status.message), facts)
