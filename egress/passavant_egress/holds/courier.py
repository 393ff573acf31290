"""Acting on reviewers' decisions, with no caller connected. Each decision comes with a new snapshot."""

import asyncio
from contextlib import suppress

from passavant_egress.conversations.callbacks import Callback, Sealed
from passavant_egress.crossings.notifications import NotificationCrossing
from passavant_egress.doors import Arrival, Door
from passavant_egress.gateway import Gateway
from passavant_egress.holds.delivery import deliver
from passavant_egress.holds.desk import ask
from passavant_egress.holds.errands import Collector, ErrandFailed, Line
from passavant_egress.holds.tasks import own_task
from passavant_egress.link.channel import LinkError, Retries
from passavant_egress.refusal import Refusal, as_refusal
from passavant_policies.holds import Claim, Hold, Notes, Report, State
from passavant_protocol.endpoints import Binding
from passavant_protocol.http import Request
from passavant_protocol.replies import RUNNING, state_of
from passavant_protocol.strict_json import dumps, loads
from passavant_protocol.voice import Tree, Voice


class Courier:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._jobs: set[asyncio.Task[None]] = set()
        self._claiming = asyncio.Lock()

    async def run(self) -> None:
        gateway = self._gateway
        while not gateway.stopping:
            news = gateway.news
            try:
                if not (gateway.ready and await self._claim()):
                    async with asyncio.timeout(None if gateway.ready else 1):
                        await news.wait()
            except (LinkError, Refusal, TimeoutError):  # the link says by itself that the registry is away
                await asyncio.sleep(1)

    async def finish(self, seconds: float) -> None:
        """Claim no more, and see through what is claimed, since nobody else will."""
        self._gateway.stopping = True
        self._gateway.announce()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), self._claiming:
                if self._jobs:
                    await asyncio.wait(self._jobs)

    async def _claim(self) -> bool:
        async with self._claiming:
            claim = Claim(self._gateway.in_force()[0].snapshot.serial)
            if hold := await ask(self._gateway.link, "claim", claim):
                job = asyncio.create_task(self._see_to(hold))
                self._jobs.add(job)
                job.add_done_callback(self._done)
        return bool(hold)

    def _done(self, job: asyncio.Task[None]) -> None:
        self._jobs.discard(job)
        if not job.cancelled() and isinstance(error := job.exception(), Exception):
            as_refusal(error)  # logs the fault without its text

    async def _see_to(self, hold: Hold) -> None:
        assert hold.notes
        notes, parcel = hold.notes, hold.parcel
        voice = Voice(notes.endpoint.binding, notes.dialect)
        if parcel:
            line = Line(
                self._gateway, Door(notes.door), notes.endpoint, voice, parcel.request, parcel.credential
            )
            hold = await self._report(Report(hold.id, await deliver(line, hold, parcel)))
            self._gateway.announce()
            if hold.state is State.SENT:
                return await self._hand_over_callbacks(line, hold)
        return await self._notify(hold, own_task(hold, _notifying(notes)))

    async def _report(self, report: Report) -> Hold:
        retries = Retries("reporting on a released message")
        while True:
            try:
                hold = await ask(self._gateway.link, "report", report)
                assert hold
                return hold
            except LinkError as error:
                if 400 <= error.status < 500:
                    raise
                await retries.failed(error)

    async def _hand_over_callbacks(self, line: Line, hold: Hold) -> None:
        """The agent notifies from now on. If its task has ended already, it never will."""
        if not (hold.notes and hold.notes.callbacks):
            return
        for id_, callback in hold.notes.callbacks.items():
            for request in line.voice.push_creations(
                line.like, line.endpoint.tenant, hold.id, id_, loads(callback)
            ):
                with suppress(ErrandFailed):
                    await line.call(hold, request)
                    break
        with suppress(ErrandFailed):
            task = await line.task_of(hold)
            if (state := state_of(task)) not in RUNNING:
                if not (voice := _notifying(hold.notes)).reads(line.voice):
                    task = voice.task(hold.id, hold.notes.context, state, voice.message(hold.id, state))
                await self._notify(hold, task)

    async def _notify(self, hold: Hold, task: Tree) -> None:
        if not (notes := hold.notes):
            return
        body = dumps(_notifying(notes).tagged("task", task))
        for stored in notes.callbacks.values():
            sealed = Sealed(hold.caller, hold.agent, "", "", 2**62, Callback.take(loads(stored)))
            arrival = Arrival(Door(notes.door), Request("POST", "", "", {}, body))
            await NotificationCrossing(self._gateway, arrival, Collector(), sealed).run()


def _notifying(notes: Notes) -> Voice:
    """Notifications have JSON-RPC's form of a task, whatever the binding."""
    return Voice(Binding.JSONRPC, notes.dialect)
