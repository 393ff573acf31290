"""The one mechanism for text that arrives in chunks.

Each artifact's text runs through a sieve, which holds back the tail that could be the start of
something. Ids, flags and order are kept; a tail that no later chunk can carry gets a chunk of its own.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, Protocol

import msgspec

from passavant_protocol.errors import WireError
from passavant_protocol.replies import RUNNING, state_of, unwrap
from passavant_protocol.strict_json import dumps, loads
from passavant_protocol.voice import parts_of

MAX_OPEN_ARTIFACTS = 1000
_OPENING_CHARACTERS = 16
_SAID_CHARACTERS = 160
_STATUS = "status.message.parts[].text"
_UPDATE_IDS = ("kind", "id", "taskId", "task_id", "contextId", "context_id")
_ARTIFACT_IDS = ("artifactId", "artifact_id", "index")

type Texts = list[tuple[dict[str, Any], str]]  # parts, each with the text that it came with


class Flow(msgspec.Struct):
    """The text so far of one artifact, or of the status messages."""

    tail: str = ""  # held back
    context: str = ""  # the last of what has gone, as the agent wrote it
    words: int = 0
    remembered: dict[str, str] = {}  # values found so far, and their classes
    opening: str = ""
    template: Any = None  # an event of this flow, with an empty text
    path: str = "artifacts[].parts[].text"  # as policy sees it


class Sieve(Protocol):
    def feed(self, flow: Flow, text: str) -> str:
        """What may go now."""

    def finish(self, flow: Flow, *, cut_short: bool = False) -> str:
        """The tail. With `cut_short` more was to come, so what could be half a value stays behind."""

    def overhang(self, flow: Flow, following: str) -> int:
        """How much of the following text would complete a value that the tail begins."""

    def is_hidden_by_joining(self, flow: Flow, following: str) -> bool:
        """Whether a value at either side of the seam would be missed if the two were read as one."""


class Chunks(msgspec.Struct):
    streaming: bool  # whether more payloads can follow this one
    flows: dict[str, Flow] = {}
    said: str = ""  # the end of the status messages that went whole

    def edit(self, payload: Any, sieve: Sieve, edit_the_rest: Callable[[Any], Any]) -> list[Any]:
        """The payloads to send for this one, the last being itself."""
        result = unwrap(payload) if isinstance(payload, dict) else None
        result = result if isinstance(result, dict) else {}
        state = state_of(result)
        is_over = bool(state and state not in RUNNING) or result.get("final") is True or _is_error(payload)
        fragments = [] if is_over else self._fragments(result, sieve)
        texts = [(artifact, _texts(artifact)) for artifact in self._growing(result)]
        for part, _ in chain(fragments, *(parts for _, parts in texts)):
            part["text"] = ""
        payload = edit_the_rest(payload)

        before = self._pass_fragments(payload, fragments, sieve) if fragments else []
        # A whole reply that shows an artifact, and no running task, is all that there will be.
        is_last = is_over or not (self.streaming or state or "artifact" not in result)
        for artifact, parts in texts:
            before += self._pass(payload, result, artifact, parts, sieve, is_last)
        return [*before, *(self.finish(sieve) if is_over else ()), payload]

    def finish(self, sieve: Sieve) -> list[Any]:
        """Chunks for all that is still held."""
        return [event for key in list(self.flows) for event in _flushed(self.flows.pop(key), sieve)]

    def _fragments(self, result: dict[str, Any], sieve: Sieve) -> Texts:
        """Some agents stream their answer as status messages. Others report progress, which must not wait.

        A space at either end shows a fragment, as does a value that began in the message before.
        """
        status = result.get("status")
        is_update = self.streaming and not result.keys().isdisjoint(("taskId", "task_id", "final"))
        parts = _texts(status.get("message")) if is_update and isinstance(status, dict) else []
        text = "".join(text for _, text in parts)
        if not text or _STATUS in self.flows or text != text.strip(" "):
            return parts if text else []
        if self.said and sieve.overhang(Flow(tail=self.said), text):
            return parts
        self.said = (self.said + text)[-_SAID_CHARACTERS:]
        return []

    def _pass_fragments(self, payload: Any, fragments: Texts, sieve: Sieve) -> list[Any]:
        before = []
        if _STATUS in self.flows and sieve.is_hidden_by_joining(self.flows[_STATUS], fragments[0][1]):
            before = _flushed(self.flows.pop(_STATUS), sieve)
        if _STATUS not in self.flows:
            self.flows[_STATUS] = Flow(context=self.said, path=_STATUS, template=_status_template(payload))
            self.said = ""
        for part, text in fragments:
            part["text"] = sieve.feed(self.flows[_STATUS], text)
        return before

    def _growing(self, result: dict[str, Any]) -> list[dict[str, Any]]:
        """A running task's artifacts may stop in the middle of a value just as a chunk may."""
        if isinstance(result.get("artifact"), dict):
            return [result["artifact"]]
        tasks = [result, *([] if self.streaming else _objects(result.get("tasks")))]
        return [
            each for task in tasks if state_of(task) in RUNNING for each in _objects(task.get("artifacts"))
        ]

    def _pass(
        self,
        payload: Any,
        result: dict[str, Any],
        artifact: dict[str, Any],
        parts: Texts,
        sieve: Sieve,
        is_last: bool,
    ) -> list[Any]:
        key = f"artifact {_first(artifact, *_ARTIFACT_IDS)}"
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
        last = is_last or bool(_first(flags, "lastChunk", "last_chunk"))
        if last or not self.streaming:
            del self.flows[key]
            if not parts:
                return before + _flushed(flow, sieve)
            parts[-1][0]["text"] += sieve.finish(flow, cut_short=not last)
        return before


def _flushed(flow: Flow, sieve: Sieve) -> list[Any]:
    if not (text := sieve.finish(flow)):
        return []
    update = unwrap(flow.template)
    parts_of(update["status"]["message"] if flow.path == _STATUS else update["artifact"])[0]["text"] = text
    return [flow.template]


def _status_template(payload: Any) -> Any:
    """One more status message like this one, with a single empty text."""
    template = loads(dumps(payload))
    message = unwrap(template)["status"]["message"]
    message["parts" if message.get("parts") else "content"] = [_texts(message)[0][0]]
    for key in message.keys() & {"messageId", "message_id"}:
        message[key] = f"{message[key]}-end"
    return template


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


def _texts(holder: Any) -> Texts:
    return [(part, part["text"]) for part in parts_of(holder) if isinstance(part.get("text"), str)]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _is_error(payload: Any) -> bool:
    return isinstance(payload, dict) and bool(payload.get("error"))


def _first(node: dict[str, Any], *keys: str) -> Any:
    return next((node[key] for key in keys if key in node), None)
