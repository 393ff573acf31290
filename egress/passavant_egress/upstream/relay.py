"""The caller's side of a reply, the same for every binding: what has been sent, and how to end it."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from passavant_egress.doors import Outlet
from passavant_protocol.endpoints import Binding
from passavant_protocol.http import Headers, Response
from passavant_protocol.refusals import Form, Why, grpc_trailers
from passavant_protocol.replies import Progress

# Changes a reply's tree in place. A reply that has an editor crosses only as that tree.
type Editor = Callable[[Any], Awaitable[None]]


class Relay:
    def __init__(self, outlet: Outlet) -> None:
        self.outlet = outlet
        self.verdict: Headers = []
        self.editor: Editor | None = None
        self.progress = Progress()
        self.status = 0
        self.first_byte = 0.0
        self._begun = self._is_events = self._ended = False

    def heard(self, status: int) -> None:
        self.status, self.first_byte = status, time.perf_counter()

    async def send(self, response: Response) -> None:
        self._ended = True
        response.headers += self.verdict
        await self.outlet.send(response)

    async def begin(self, head: Response, *, events: bool = False) -> None:
        self._begun, self._is_events = True, events
        head.headers += self.verdict
        await self.outlet.begin(head)

    async def end(self, trailers: Headers) -> None:
        self._ended = True
        await self.outlet.end(trailers)

    async def fail(self, form: Form, why: Why) -> None:
        """Tell the caller in whatever way is still open."""
        if self._ended:
            return
        if not self._begun:
            await self.send(form.refuse(why))
        elif form.binding is Binding.GRPC:
            await self.end(grpc_trailers(why))
        elif self._is_events:
            await self.outlet.write(form.break_off(why))
            await self.end([])
        else:
            self.outlet.abort()
