"""What the gateway would do with a file, without sending it anywhere."""

import os
from base64 import b64decode, b64encode
from typing import NamedTuple

from passavant_policies.decide import decide
from passavant_policies.files import Unreadable
from passavant_policies.inspect import Inspection
from passavant_policies.pieces import Hit, Piece
from passavant_policies.rewrite import StandIns, rewrite
from passavant_policies.rules import Action, rules_for
from passavant_policies.snapshot import ANONYMOUS, Party, Policy
from passavant_policies.walk import Walk
from passavant_protocol.shapes import PARAMS

_ANY_REMOTE_AGENT = Party("a remote agent")
_DEFAULT_POLICY = Policy()


class Preview(NamedTuple):
    pieces: list[Piece]
    hits: list[Hit]
    actions: list[Action]  # one for each hit
    crossing: bytes | None  # None if the call would be refused
    as_text: bool  # the file would be replaced by its redacted text


def preview_file(data: bytes, name: str = "", policy: Policy = _DEFAULT_POLICY) -> Preview:
    """Judge the file as a part that the local caller sends to a remote agent."""
    rules = rules_for(policy)
    part = {"raw": b64encode(data).decode()}
    walk = Walk()
    walk.add([{"message": {"parts": [part]}}], PARAMS)
    part["filename"] = name  # after the walk: the name picks the format, and is not part of the content
    inspection = Inspection(walk, rules.detector)
    if cause := inspection.attachments[0].cause:
        raise Unreadable(cause)
    _, rulings, objection, _ = decide(inspection.findings, ANONYMOUS, _ANY_REMOTE_AGENT, rules, None)
    judged = [
        (found.hit, ruling.action)
        for found, ruling in zip(inspection.findings, rulings, strict=True)
        if found.hit
    ]
    as_text = not objection and bool(rewrite(inspection, rulings, StandIns(os.urandom(32), "")))
    crossing = None if objection else b64decode(part["raw"])
    return Preview(
        inspection.pieces, [hit for hit, _ in judged], [action for _, action in judged], crossing, as_text
    )
