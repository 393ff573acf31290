"""One message put through the gateway's own steps, with each finding's rule. Nothing is sent or kept."""

import asyncio
import os
import threading
from base64 import b64encode
from collections import defaultdict
from typing import Any, NamedTuple

import msgspec

from passavant_policies.decide import decide
from passavant_policies.findings import Finding
from passavant_policies.inspect import Inspection
from passavant_policies.judge import enforce
from passavant_policies.pool import WORKERS, Pool
from passavant_policies.rewrite import StandIns
from passavant_policies.rules import Action, Ruling, rules_for
from passavant_policies.snapshot import Party, Policy
from passavant_policies.walk import Walk
from passavant_protocol.dialects import Operation
from passavant_protocol.errors import WireError
from passavant_protocol.shapes import PARAMS
from passavant_protocol.strict_json import dumps, loads

_PARSING = threading.Semaphore(WORKERS)


class Trial(NamedTuple):
    caller: Party
    agent: Party
    params: dict[str, Any]  # of a SendMessage, from `params_of`
    reply: bool = False  # it is the agent that sends it, to the caller


class Judged(msgspec.Struct):
    data_class: str = msgspec.field(name="class")
    position: str
    path: str  # as a rule would name it
    action: Action
    rules: tuple[str, ...]
    value: str  # or, if it is UNINSPECTABLE, why


class Run(msgspec.Struct):
    """A stretch of a text, as it was sent and as it would cross."""

    sent: str
    crossing: str
    action: Action | None = None  # None between findings


class Passage(msgspec.Struct):
    position: str
    runs: list[Run]


class Explanation(msgspec.Struct):
    verdict: str  # "allowed", "redacted", "held" or "refused"
    reason: str
    rules: tuple[str, ...]  # those that decide the call itself
    findings: list[Judged]
    passages: list[Passage]  # the texts that hold findings
    as_text: tuple[str, ...]  # the positions of files that would cross as their redacted text
    crossing: Any  # the parameters as they would leave; None if they would not


def params_of(message: Any = None, file: bytes | None = None, filename: str = "") -> dict[str, Any]:
    """Text is a text part. JSON is a request, its parameters or a message if it looks so, or else data."""
    if isinstance(message, str) and message.lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
        try:
            message = loads(message.removeprefix("\ufeff").encode())
        except (WireError, UnicodeError):
            message = {"parts": [{"text": message}]}
    for wrapper in ("params", "message"):
        if isinstance(message, dict) and _holds_message(message.get(wrapper)):
            params: dict[str, Any] = message[wrapper] if wrapper == "params" else message
            break
    else:
        part = {"text" if isinstance(message, str) else "data": message}
        whole = isinstance(message, dict) and isinstance(message.get("parts"), list)
        params = {"message": message if whole else {"parts": [part] if message else []}}
    if file is not None:
        if not isinstance(parts := params.get("message", {}).get("parts"), list):
            raise WireError("this message has no parts to add the file to")
        parts.append({"raw": b64encode(file).decode(), "filename": filename})
    return params


def explain(policy: Policy, trial: Trial) -> Explanation:
    """It blocks. Files are parsed in a process of their own, under the gateway's limits."""
    if trial.reply and trial.caller.zone == "local":
        return Explanation(
            "allowed", "a reply to a local caller is not inspected", (), [], [], (), trial.params
        )
    walk = Walk()
    walk.add([trial.params], PARAMS)
    if not walk.files:
        return _explain(policy, trial)
    with _PARSING:
        return asyncio.run(_explain_apart(policy, trial))


async def _explain_apart(policy: Policy, trial: Trial) -> Explanation:
    pool = Pool(1)
    try:
        return await pool.run(_explain, policy, trial)
    finally:
        await pool.close()


def _explain(policy: Policy, trial: Trial) -> Explanation:
    rules = rules_for(policy)
    sender, receiver = (trial.agent, trial.caller) if trial.reply else (trial.caller, trial.agent)
    try:
        holder, walk = [loads(dumps(trial.params))], Walk()  # a copy, under the limits of a real message
    except UnicodeError:
        raise WireError("the message, or the file's name, is not valid Unicode text") from None
    walk.add(holder, PARAMS)
    inspection = Inspection(walk, rules.detector)
    decision = decide(inspection.findings, sender, receiver, rules, None if trial.reply else Operation.SEND)
    stand_ins = StandIns(os.urandom(32), receiver.name, os.urandom(32))
    pairs = list(zip(inspection.findings, decision.rulings, strict=False))  # a forbidden call has no rulings
    verdict = enforce(inspection, decision, stand_ins)
    return Explanation(
        verdict.word,
        decision.objection.message if decision.objection else "",
        decision.rules,
        [
            Judged(each.data_class, each.position, each.path, *ruling[:2], _value(inspection, each))
            for each, ruling in pairs
        ],
        _passages(inspection, pairs, stand_ins),
        verdict.as_text,
        None if decision.objection else holder[0],
    )


def _holds_message(tree: Any) -> bool:
    return isinstance(tree, dict) and (
        isinstance(tree.get("parts"), list) or _holds_message(tree.get("message"))
    )


def _value(inspection: Inspection, finding: Finding) -> str:
    hit = finding.hit
    return (
        finding.cause if finding.cause or not hit else inspection.pieces[hit.piece].text[hit.start : hit.end]
    )


def _passages(
    inspection: Inspection, pairs: list[tuple[Finding, Ruling]], stand_ins: StandIns
) -> list[Passage]:
    passages: dict[int, Passage] = {}
    done: dict[int, int] = defaultdict(int)
    for finding, (action, *_) in pairs:
        if (hit := finding.hit) and hit.start >= done[hit.piece]:
            text = inspection.pieces[hit.piece].text
            before, value = text[done[hit.piece] : hit.start], text[hit.start : hit.end]
            stays = action in (Action.DISCLOSE, Action.REFUSE)
            shown = f"({finding.cause})" if finding.cause else value
            run = Run(shown, shown if stays else stand_ins.of(value, hit.data_class, action), action)
            passages.setdefault(hit.piece, Passage(finding.position, [])).runs += [Run(before, before), run]
            done[hit.piece] = hit.end
    for piece, passage in passages.items():
        rest = inspection.pieces[piece].text[done[piece] :]
        passage.runs.append(Run(rest, rest))
    return list(passages.values())
