"""One A2A request, through either door: whom, what, may it, record, send, relay."""

import time
from functools import partial

from passavant_audit.entries import Outcome
from passavant_egress.crossing import Crossing
from passavant_egress.directory import Directory, Route, Target
from passavant_egress.doors import Arrival, Outlet
from passavant_egress.examination import Case, Examined, examine
from passavant_egress.gateway import Gateway
from passavant_egress.refusal import Reason, Refusal
from passavant_egress.scribe import Scribe, describe_agent, verdict_header
from passavant_egress.upstream import http
from passavant_egress.upstream.credentials import present
from passavant_egress.upstream.relay import Relay
from passavant_policies.decide import Ground, decide
from passavant_policies.snapshot import Agent
from passavant_protocol.dialects import Operation
from passavant_protocol.endpoints import Binding
from passavant_protocol.http import Request, Response
from passavant_protocol.refusals import Form, Why


class CallCrossing(Crossing):
    def __init__(self, gateway: Gateway, arrival: Arrival, outlet: Outlet) -> None:
        super().__init__(gateway, arrival)
        self._relay = Relay(outlet)
        self._approved: tuple[Route, Operation] | None = None

    async def cross(self, directory: Directory, scribe: Scribe) -> None:
        self._scribe = scribe
        target = self._find(directory)
        if isinstance(target, Agent):
            return await self._serve_card(target, directory)

        examined = await self._examine(target, directory)
        scribe.describe(self.intent, examined)
        if examined.verdict.objection:
            raise Refusal.by_policy(examined.verdict.objection)
        if examined.verdict.held:
            raise Refusal(Ground.CALL_FORBIDDEN, "policy lets this call pass only after a review")
        assert examined.outgoing
        await self._add_credential(examined.outgoing, examined)

        self._approved = examined.route, examined.method.operation
        self._confirm_agent(self.gateway.in_force()[0])  # a large request takes a while to examine
        await self.release(examined.verdict.word)
        await self._send(examined.outgoing, examined)
        assert self.outcome
        self.outcome.ending = "replied" if self._relay.progress.understood else "reply_not_understood"
        return None

    def confirm(self, directory: Directory) -> None:
        super().confirm(directory)
        self._confirm_agent(directory)

    async def tell(self, why: Why) -> None:
        self._relay.verdict = [verdict_header(self.intent, self.entry)]
        await self._relay.fail(Form.of(self.arrival.request), why)

    def complete(self, outcome: Outcome) -> None:
        relay, progress = self._relay, self._relay.progress
        outcome.status, outcome.state, outcome.error_code = relay.status, progress.state, progress.error_code
        outcome.events = progress.events
        outcome.task_id = self._scribe.identifier(progress.task_id) or self.intent.task_id
        outcome.context_id = self._scribe.identifier(progress.context_id) or self.intent.context_id
        if relay.first_byte:
            outcome.first_byte_ms = self.elapsed_ms(relay.first_byte)

    def _find(self, directory: Directory) -> Target | Agent:
        origin, request = self.arrival.origin, self.arrival.request
        try:
            return directory.at_origin(origin, request) if origin else directory.at_route(request)
        except Refusal:
            if origin:
                self.intent.destination = self._scribe.destination(
                    origin, f"{origin.scheme}://{origin.host_port}"
                )
            raise

    async def _examine(self, target: Target, directory: Directory) -> Examined:
        if len(target.routes) == 1:  # known even if the request turns out to be unreadable
            describe_agent(self.intent, next(iter(target.routes.values())).agent)
        key = self.gateway.stand_in_key()
        case = Case(self.arrival.request, target, self.caller, directory.snapshot.policy, key, time.time())
        examined = examine(case, light=True) or await self.gateway.pool.run(examine, case, False)
        assert examined
        return examined

    async def _add_credential(self, request: Request, examined: Examined) -> None:
        agent = examined.route.agent
        value = examined.credential
        if agent.credential:
            value = await self.gateway.credentials.held_for(agent, agent.credential)
        if value:
            present(request, agent.slot, value)

    async def _send(self, request: Request, examined: Examined) -> None:
        gateway, relay, (agent, endpoint, url) = self.gateway, self._relay, examined.route
        relay.verdict = [verdict_header(self.intent, self.entry)]
        if examined.method.operation is Operation.EXTENDED_CARD:
            relay.editor = partial(gateway.cards.confine_extended, agent, self.arrival.door)
        reach = gateway.credentials.reach(agent)
        if endpoint.binding is Binding.GRPC:
            await gateway.channels.exchange(url.origin, reach, examined.method, request, relay)
        else:
            await http.exchange(gateway.dialler.session(reach), url, request, relay)
        if agent.credential and (relay.status == 401 or relay.progress.error_code == 16):  # gRPC's 401
            gateway.credentials.rejected(agent.credential)

    async def _serve_card(self, agent: Agent, directory: Directory) -> None:
        """Nothing leaves: the card is the approved one, whatever the agent serves today."""
        intent = self.intent
        describe_agent(intent, agent)
        intent.method = intent.operation = Operation.CARD
        intent.rules, _, objection, _ = decide((), self.caller, agent.party, directory.rules, Operation.CARD)
        if objection:
            raise Refusal.by_policy(objection)
        card = await self.gateway.cards.approved(agent, self.arrival.door)
        await self.release("allowed")
        self.outcome = None
        self._relay.verdict = [verdict_header(intent, self.entry)]
        await self._relay.send(Response(200, [("content-type", "application/json")], card))

    def _confirm_agent(self, directory: Directory) -> None:
        if not self._approved:
            return
        route, operation = self._approved
        agent = directory.agent(route.agent.party.name)
        if not agent or route.endpoint not in agent.endpoints:
            raise Refusal(Reason.REVOKED, f"{route.agent.party.name} is no longer approved")
        if objection := decide((), self.caller, agent.party, directory.rules, operation).objection:
            raise Refusal.by_policy(objection)
