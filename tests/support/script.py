"""Streams that a test steps through."""

import asyncio
import json
import threading

from tests.support.stub_agent import TASK, open_events


def status_event(state):
    update = {"taskId": TASK["id"], "contextId": TASK["contextId"], "status": {"state": state}}
    return json.dumps({"jsonrpc": "2.0", "id": 7, "result": {"statusUpdate": update}}).encode()


WORKING = b"data: %b\n\n" % status_event("TASK_STATE_WORKING")


class Script:
    """An agent's stream, which sends each chunk only when the test lets it."""

    def __init__(self, line, *chunks, then=None):
        self.chunks, self.then = chunks, then
        self.go, self.closed = threading.Semaphore(1), threading.Event()
        line.agent.answer = self.answer

    async def answer(self, request, received):
        response = await open_events(request)
        try:
            for chunk in self.chunks:
                while not self.go.acquire(blocking=False):
                    await asyncio.sleep(0.005)
                await response.write(chunk)
            if self.then:
                await self.then(request, response)
        finally:
            self.closed.set()
        return response


async def forever(request, response):
    await asyncio.Event().wait()
