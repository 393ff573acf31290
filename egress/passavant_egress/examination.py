"""From a request's bytes to a verdict and the bytes that may leave. Pure, so large ones run in the pool."""

from http.cookies import CookieError, SimpleCookie
from typing import Any

import msgspec

from passavant_egress.directory import Route, Target, unknown
from passavant_policies.judge import Verdict, judge, walk_call
from passavant_policies.rewrite import StandIns
from passavant_policies.rules import rules_for
from passavant_policies.snapshot import CredentialSlot, Party, Policy
from passavant_protocol.calls import Call, read_call, read_query, write_call
from passavant_protocol.dialects import Method
from passavant_protocol.endpoints import Binding
from passavant_protocol.http import Request

# About 3 ms of work. Anything larger would hold up other calls.
MAX_LIGHT_BYTES = 24_000


class Case(msgspec.Struct):
    request: Request
    target: Target
    caller: Party
    policy: Policy
    stand_in_key: bytes
    now: float


class Examined(msgspec.Struct):
    route: Route
    method: Method
    verdict: Verdict
    outgoing: Request | None  # None if the verdict objects
    credential: str  # the caller's own for the agent, which passes unread
    version: str
    extensions: list[str]
    ids: tuple[Any, Any]
    dropped_headers: list[str]


def examine(case: Case, light: bool = False) -> Examined | None:
    """With `light`, give up and return None on a request that takes long or runs a file parser."""
    request, target = case.request, case.target
    compressed = "content-encoding" in request.headers or request.body.startswith(b"\1")
    if light and (compressed or len(request.body) > MAX_LIGHT_BYTES):
        return None
    call = read_call(msgspec.structs.replace(request, path=target.rest_of_path), target.binding)
    route = target.routes.get(call.tenant)
    if not route:
        raise unknown("no approved agent has this tenant at this address")
    credential = _take_credential(call, route.agent.slot)
    _leave_approved_query(call, route)
    walk = walk_call(call)
    if light and walk.files:
        return None
    agent = route.agent
    stand_ins = StandIns(case.stand_in_key, agent.party.name)
    monitor = case.now < (agent.monitored_until or 0)
    verdict = judge(call, walk, case.caller, agent.party, rules_for(case.policy), stand_ins, monitor)
    outgoing = None if verdict.objection else write_call(call)
    dropped = [
        name for name in call.dropped_headers if not (credential and name == _header_of(route.agent.slot))
    ]
    return Examined(
        route, call.method, verdict, outgoing, credential, call.version, call.extensions, call.ids, dropped
    )


def _take_credential(call: Call, slot: CredentialSlot) -> str:
    if slot.place == "query":
        return call.query.pop(slot.name, [""])[0]
    value = call.request.headers.get(_header_of(slot), "")
    if slot.place == "header" or not value:
        return value
    try:
        return SimpleCookie(value)[slot.name].coded_value
    except (CookieError, KeyError):
        return ""


def _header_of(slot: CredentialSlot) -> str:
    return {"header": slot.name.lower(), "cookie": "cookie", "query": ""}[slot.place]


def _leave_approved_query(call: Call, route: Route) -> None:
    """The endpoint's own parameters are sent as approved, and a caller can't give them other values."""
    if route.url.query and call.binding is not Binding.GRPC:
        for name, values in read_query(route.url.query).items():
            if call.query.pop(name, values) != values:
                raise unknown("the query differs from the approved endpoint's")
