"""Where a call leaves the usual path: its message is held, or it names a task that began as a hold."""

import hmac
import os
import re
import uuid
from hashlib import sha256

import msgspec

from passavant_egress.conversations.callbacks import Callback, destination
from passavant_egress.conversations.conversation import Conversation
from passavant_egress.crossings.calls import CallCrossing
from passavant_egress.crossings.examination import Case, Examined
from passavant_egress.crossings.scribe import verdict_header
from passavant_egress.directory import Directory
from passavant_egress.holds.desk import ask, or_refuse
from passavant_egress.holds.errands import ErrandFailed, Line
from passavant_egress.holds.stand_in import StandIn, config_id
from passavant_egress.holds.tasks import aliases_of
from passavant_egress.refusal import Reason, Refusal
from passavant_policies.holds import HELD_ID, OPEN, PREFIX, Enquiry, Found, Hold, Notes, Parcel, State
from passavant_policies.rules import Action
from passavant_protocol.calls import Call, read_call
from passavant_protocol.dialects import Dialect, Operation
from passavant_protocol.endpoints import Binding
from passavant_protocol.errors import WireError
from passavant_protocol.strict_json import dumps, loads
from passavant_protocol.voice import Voice

_MARK, _HELD_ID = PREFIX.encode(), re.compile(HELD_ID.pattern.encode())
_MOST_NAMED = 16  # holds in one call: each costs a request to the registry
_SENDS = (Operation.SEND, Operation.STREAM)
_NOT_ABOUT_A_TASK = (Operation.LIST, Operation.EXTENDED_CARD, Operation.UNKNOWN)


class HoldableCall(CallCrossing):
    async def _carry(self, case: Case, examined: Examined, directory: Directory) -> None:
        text = examined.evidence
        if not (examined.verdict.held or (_MARK in text and _HELD_ID.search(text))):
            return await super()._carry(case, examined, directory)

        request = msgspec.structs.replace(case.request, path=case.target.rest_of_path)
        call = read_call(request, case.target.binding)
        task, context = (str(each or "") for each in call.ids)
        with or_refuse():
            named = await self._holds_named(call, examined, directory)
        if (hold := named.get(task)) and self._stands_in(call, hold):
            return await self._answer(call, examined, hold)
        if (hold := named.get(context)) and hold.state in OPEN:
            raise Refusal(Reason.HELD, "this context begins with a message that has not been sent yet")

        if any(aliases := aliases_of(*named.values())):
            case.aliases = self.aliases = aliases
            examined = await self._examine(case)
        examined, conversation = await self._settle_state(case, examined, directory)
        if not examined.verdict.held:
            return await self._deliver(examined, conversation, examined.method.operation)
        with or_refuse():
            return await self._hold(call, examined, conversation, directory)

    async def _holds_named(self, call: Call, examined: Examined, directory: Directory) -> dict[str, Hold]:
        """An id that is not this caller's with this agent is left alone: the agent may have a gateway too."""
        task, context = call.ids
        ids = [each for each in map(str, (*call.tasks_named, context)) if HELD_ID.fullmatch(each)]
        if len(ids) > _MOST_NAMED:
            raise WireError(f"a call may name {_MOST_NAMED} held tasks")
        named, operation = {}, call.method.operation
        for id_ in sorted(set(ids), key=lambda each: each == task):
            enquiry = Enquiry(id_, self.caller.name, self.intent.agent)
            if id_ == task:
                enquiry.cancel = operation is Operation.CANCEL
                if operation is Operation.PUSH_CREATE:
                    enquiry.callbacks = await self._callbacks(call, id_, examined, directory)
                elif operation is Operation.PUSH_DELETE:
                    enquiry.callbacks = {config_id(call) or id_: b""}
            if hold := await ask(self.gateway.link, "enquire", enquiry):
                named[id_] = hold
            if enquiry.cancel:
                self.gateway.announce()
        return named

    def _stands_in(self, call: Call, hold: Hold) -> bool:
        """Whether the gateway answers. Raises if nobody can."""
        operation = call.method.operation
        if hold.state is State.SENT:
            return operation is Operation.SUBSCRIBE
        if operation in _SENDS and hold.state is State.ANSWERED and aliases_of(hold).tasks:
            return False
        if (
            operation in (*_SENDS, *_NOT_ABOUT_A_TASK)
            or (operation is Operation.CANCEL and hold.state is not State.CANCELED)
            or (operation in (Operation.PUSH_CREATE, Operation.PUSH_DELETE) and hold.state not in OPEN)
        ):
            standing = "has not reached the agent yet" if hold.state in OPEN else f"has ended ({hold.state})"
            raise Refusal(Reason.HELD, f"the task {hold.id} {standing}")
        return True

    async def _hold(
        self, call: Call, examined: Examined, conversation: Conversation | None, directory: Directory
    ) -> None:
        message = call.params.get("message") or call.params.get("request")
        if not isinstance(message, dict):
            raise WireError("the request has no message")
        # A repeat of a message gets the same id, whichever gateway it reaches.
        message_id = message.get("messageId") or message.get("message_id") or os.urandom(16).hex()
        seed = dumps(["hold", self.caller.name, self.intent.agent, message_id])
        digest = hmac.digest(await self.gateway.link.push_key(), seed, "sha256")
        id_ = f"{PREFIX}{uuid.UUID(bytes=digest[:16], version=4)}"
        notes = Notes(
            context=str(call.ids[1] or id_),
            door=self.arrival.door,
            endpoint=examined.route.endpoint,
            dialect=call.method.dialect,
            original=sha256(dumps(message)).digest(),
            callbacks=await self._callbacks(call, id_, examined, directory),
        )
        hold = Hold(id_, self.caller.name, self.intent.agent, notes, parcel=_parcel(examined, conversation))
        await self._record_held(examined, hold)  # first, so that no hold exists that the log does not know
        placed = await ask(self.gateway.link, "place", hold)
        assert placed
        await self._answer(call, examined, placed)

    async def _callbacks(
        self, call: Call, task: str, examined: Examined, directory: Directory
    ) -> dict[str, bytes]:
        """Checked now, while the caller can still be told. The agent is given them once it has the task."""
        for config in call.push_configs:
            callback = Callback.take(dict(config))
            destination(callback, self.caller, directory)
            await self.gateway.sealing_for(examined.route.agent)
            stored: dict[str, object] = {}
            callback.put_back(stored)
            return {config_id(call) or task: dumps(stored)}
        return {}

    async def _record_held(self, examined: Examined, hold: Hold) -> None:
        self.intent.task_id = hold.id
        self._approve(examined.route, examined.method.operation)
        await self.release("held")
        self.relay.verdict = [verdict_header(self.intent, self.entry)]

    async def _answer(self, call: Call, examined: Examined, hold: Hold) -> None:
        if not self.outcome:
            await self._record_held(examined, hold)
        assert self.outcome
        dialect = call.method.dialect
        if hold.notes and hold.notes.dialect is Dialect.V01 and call.binding is Binding.JSONRPC:
            dialect = (
                dialect if dialect is Dialect.V10 else Dialect.V01
            )  # 0.3 kept some of its methods' names
        voice, door, endpoint = Voice(call.binding, dialect), self.arrival.door, examined.route.endpoint
        line = Line(self.gateway, door, endpoint, voice, examined.outgoing, examined.credential)
        try:
            await StandIn(line, call, self.relay).answer(hold)
            self.outcome.ending = "replied"
        except ErrandFailed as failure:
            self.outcome.ending = failure.why.reason
            await self.tell(failure.why)


def _parcel(examined: Examined, conversation: Conversation | None) -> Parcel:
    verdict, endpoint = examined.verdict, examined.route.endpoint
    body = loads(examined.evidence.partition(b"\n\n")[2])  # JSON in every binding
    task, context = (str(each or "") for each in examined.ids)
    return Parcel(
        request=Voice(endpoint.binding, examined.method.dialect).at_once(
            examined.outgoing, endpoint.tenant, body
        ),
        operation=examined.method.operation,
        ids=(task, context),
        credential=examined.credential,
        findings=[
            Found(data_class, path, remedy, Action.DISCLOSE if verdict.monitored else ruling.action, number)
            for data_class, path, remedy, ruling, number in verdict.tallies
        ],
        disclosed=list(verdict.disclosed),
        as_text=verdict.as_text,
        conversation=conversation.id if conversation else "",
        conversation_key=conversation.key if conversation else b"",
    )
