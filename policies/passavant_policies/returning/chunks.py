"""The one mechanism for text that arrives in chunks.

Each artifact's text runs through a sieve, which holds back the tail that could be the start of
something. Ids, flags and order are kept; a tail that no later chunk can carry gets a chunk of its own.
"""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from passavant_protocol.errors import WireError
from passavant_protocol.replies import RUNNING, state_of, unwrap

MAX_OPEN_ARTIFACTS = 1000
_OPENING_CHARACTERS = 16
_UPDATE_IDS = ("kind", "id", "taskId", "task_id", "contextId", "context_id")
_ARTIFACT_IDS = ("artifactId", "artifact_id", "index")


class Flow(msgspec.Struct):
    """One artifact's text so far."""

    tail: str = ""  # held back
    context: str = ""  # the last of what has gone, as the agent wrote it
    words: int = 0
    remembered: dict[str, str] = {}  # values found so far, and their classes
    opening: str = ""
    template: Any = None  # an event of this artifact, with an empty text


class Sieve(Protocol):
    def feed(self, flow: Flow, text: str) -> str:
        """What may go now."""

    def finish(self, flow: Flow, *, cut_short: bool = False) -> str:
        """The tail. With `cut_short` more was to come, so what could be half a value stays behind."""

    def overhang(self, flow: Flow, following: str) -> int:
        """How much of the following text would complete a value that the tail begins."""


class Chunks(msgspec.Struct):
    streaming: bool  # whether more payloads can follow this one
    flows: dict[str, Flow] = {}

    def edit(self, payload: Any, sieve: Sieve, edit_the_rest: Callable[[Any], Any]) -> list[Any]:
        """The payloads to send for this one, the last being itself."""
        result = unwrap(payload) if isinstance(payload, dict) else None
        result = result if isinstance(result, dict) else {}
        state = state_of(result)
        is_chunk = isinstance(result.get("artifact"), dict)
        # A running task's artifacts may stop in the middle of a value just as a chunk may.
        growing = (
            [result["artifact"]]
            if is_chunk
            else _objects(result.get("artifacts"))
            if state in RUNNING
            else []
        )
        texts = [(artifact, [(part, part["text"]) for part in _text_parts(artifact)]) for artifact in growing]
        for _, parts in texts:
            for part, _ in parts:
                part["text"] = ""
        payload = edit_the_rest(payload)

        before = []
        for artifact, parts in texts:
            before += self._pass(payload, result, artifact, parts, sieve)
        if (state and state not in RUNNING) or result.get("final") is True or "error" in _keys(payload):
            before += self.finish(sieve)
        return [*before, payload]

    def finish(self, sieve: Sieve) -> list[Any]:
        """Chunks for all that is still held."""
        return [event for key in list(self.flows) for event in _flushed(self.flows.pop(key), sieve)]

    def _pass(
        self,
        payload: Any,
        result: dict[str, Any],
        artifact: dict[str, Any],
        parts: list[tuple[dict[str, Any], str]],
        sieve: Sieve,
    ) -> list[Any]:
        key = str(_first(artifact, *_ARTIFACT_IDS))
        is_chunk = result.get("artifact") is artifact
        flags = {**artifact, **result}  # 0.1 has them in the artifact
        before = []
        if not (is_chunk and flags.get("append")) and (replaced := self.flows.pop(key, None)):
            # Careless agents send their last chunk without `append`, so a value can straddle even this.
            if is_chunk and parts and not parts[0][1].startswith(replaced.opening):
                taken = sieve.overhang(replaced, parts[0][1])
                replaced.tail += parts[0][1][:taken]
                parts[0] = parts[0][0], parts[0][1][taken:]
            before = _flushed(replaced, sieve) if is_chunk else []
        if parts and key not in self.flows:
            if len(self.flows) >= MAX_OPEN_ARTIFACTS:
                raise WireError(f"more than {MAX_OPEN_ARTIFACTS} artifacts are open at once")
            self.flows[key] = Flow(template=_template(payload, result, artifact, parts[0][0]))
        if not (flow := self.flows.get(key)):
            return before
        for part, text in parts:
            flow.opening = (flow.opening + text[:_OPENING_CHARACTERS])[:_OPENING_CHARACTERS]
            part["text"] = sieve.feed(flow, text)
        last = bool(_first(flags, "lastChunk", "last_chunk"))
        if last or not self.streaming:
            del self.flows[key]
            if not parts:
                return before + _flushed(flow, sieve)
            parts[-1][0]["text"] += sieve.finish(flow, cut_short=not last)
        return before


def _flushed(flow: Flow, sieve: Sieve) -> list[Any]:
    if not (text := sieve.finish(flow)):
        return []
    unwrap(flow.template)["artifact"]["parts"][0]["text"] = text
    return [flow.template]


def _template(payload: Any, result: dict[str, Any], artifact: dict[str, Any], part: dict[str, Any]) -> Any:
    """An event that appends to this artifact, in the dialect of the payload that showed it."""
    bare: dict[str, Any] = {key: artifact[key] for key in _ARTIFACT_IDS if key in artifact}
    bare["parts"] = [{key: part[key] for key in ("kind", "type", "text") if key in part}]
    update = {key: result[key] for key in _UPDATE_IDS if key in result} | {"artifact": bare}
    if "type" in part:
        bare["append"] = True
    else:
        update["append"] = True
        if "id" in update and "status" in result:  # it was a task
            update["taskId"] = update.pop("id")
        if "kind" in update:
            update["kind"] = "artifact-update"
    if payload.get("result", payload) is not result:
        update = {"artifactUpdate": update}
    if "result" not in payload:
        return update
    return {key: payload[key] for key in ("jsonrpc", "id") if key in payload} | {"result": update}


def _text_parts(artifact: dict[str, Any]) -> list[dict[str, Any]]:
    return [part for part in _objects(artifact.get("parts")) if isinstance(part.get("text"), str)]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _keys(payload: Any) -> list[str]:
    return [key for key, value in payload.items() if value] if isinstance(payload, dict) else []


def _first(node: dict[str, Any], *keys: str) -> Any:
    return next((node[key] for key in keys if key in node), None)
