"""Where text, ids and files sit in A2A's objects: the data that directs the one walker.

A shape is the union of every version's spelling, since servers accept more than their own version's.
Whatever it does not list is free JSON, so leaving a field out never leaves it unread.
"""

import re
import unicodedata
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from passavant_protocol.errors import WireError


class Role(Enum):
    FREE = auto()  # any JSON, whose keys say what its values are
    KEY = auto()  # a key of free JSON
    PLAIN = auto()  # a value whose field name says nothing about it
    TEXT = auto()  # a text part, which runs on into the next one
    ID = auto()  # both ends must see the same value, so it can't be rewritten
    FILE = auto()  # base64
    LINK = auto()  # the URL of a file


class Field(NamedTuple):
    name: str  # in paths, the same for every dialect; empty for a mere wrapper
    holds: "Role | Shape"


class Shape:
    def __init__(self, one_of: tuple[str, ...] = (), /, **fields: "Role | Shape | Field") -> None:
        self.declared = fields
        self.one_of = one_of
        self.fields = {
            spelling: field if isinstance(field, Field) else Field(key, field)
            for key, field in fields.items()
            for spelling in (key, snake_case(key))
        }
        self._folded = {_fold(key) for key in self.fields}
        self._checked: set[tuple[str, ...]] = set()

    def plus(self, **fields: "Role | Shape | Field") -> "Shape":
        return Shape(self.one_of, **{**self.declared, **fields})

    def check(self, node: dict[str, object]) -> None:
        """Refuse an object in which two servers would find different content."""
        keys = tuple(node)
        if keys in self._checked:
            return
        seen = [_fold(key) for key in keys if key in self.fields]
        if len(set(seen)) < len(seen):
            raise WireError("a field is given in both its camelCase and snake_case spellings")
        # Go's decoder matches keys whatever their case, and C ends them at a NUL.
        if any(_fold(key) in self._folded for key in keys if key not in self.fields):
            raise WireError("a key differs from a protocol field only in case or punctuation")
        contents = [key for key in keys if key in self.fields and _fold(key) in self.one_of]
        if sum(node[key] is not None for key in contents) > 1:
            raise WireError(f"one object has more than one of {', '.join(contents)}")
        if len(seen) == len(keys) and len(contents) < 2 and len(self._checked) < 256:
            self._checked.add(keys)


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def _fold(key: str) -> str:
    return unicodedata.normalize("NFKC", key.partition("\0")[0]).casefold().replace("_", "")


FREE, KEY, PLAIN, TEXT, ID, FILE, LINK = Role

_FILE = Shape(
    ("bytes", "uri", "filewithbytes", "filewithuri"),
    bytes=Field("raw", FILE),
    fileWithBytes=Field("raw", FILE),
    uri=Field("url", LINK),
    fileWithUri=Field("url", LINK),
    name=Field("filename", PLAIN),
    mimeType=Field("mediaType", PLAIN),
)
_PART = Shape(
    ("text", "data", "raw", "url", "file"),
    kind=PLAIN,
    type=PLAIN,
    text=TEXT,
    data=FREE,
    raw=FILE,
    url=LINK,
    file=Field("", _FILE),
    filename=PLAIN,
    mediaType=PLAIN,
    metadata=FREE,
)
# 0.3's protobuf form wraps a part's data once more.
_PART_03_PROTO = _PART.plus(data=Shape(data=Field("", FREE)))
_PUSH = Shape(
    id=ID,
    taskId=ID,
    tenant=ID,
    url=PLAIN,
    token=PLAIN,
    authentication=Shape(scheme=PLAIN, schemes=PLAIN, credentials=PLAIN),
)


def _message(part: Shape) -> Shape:
    return Shape(
        ("parts", "content"),
        kind=PLAIN,
        role=PLAIN,
        messageId=ID,
        contextId=ID,
        taskId=ID,
        referenceTaskIds=ID,
        parts=part,
        content=Field("parts", part),
        extensions=PLAIN,
        metadata=FREE,
    )


def _params(part: Shape) -> Shape:
    message = _message(part)
    push = Field("push", _PUSH)
    pushes = dict.fromkeys(("pushNotification", "pushNotificationConfig", "taskPushNotificationConfig"), push)
    return Shape(
        ("message", "request"),
        **_PUSH.declared,
        **pushes,
        **dict.fromkeys(("sessionId", "contextId", "configId", "pushNotificationConfigId"), ID),
        **dict.fromkeys(("name", "parent", "pageToken"), ID),
        **dict.fromkeys(("historyLength", "pageSize", "status", "statusTimestampAfter"), PLAIN),
        message=message,
        request=Field("message", message),
        configuration=Shape(
            **pushes, acceptedOutputModes=PLAIN, historyLength=PLAIN, blocking=PLAIN, returnImmediately=PLAIN
        ),
        config=Shape(name=ID, **pushes),
        metadata=FREE,
    )


PARAMS = _params(_PART)
PARAMS_03_PROTO = _params(_PART_03_PROTO)
JSONRPC_REQUEST = Shape(jsonrpc=ID, id=Field("jsonrpcId", ID), method=ID, params=Field("", PARAMS))
# All of a request but its body. REST moves a GET's parameters into the query.
ENVELOPE = Shape(path=Shape(tenant=ID, id=ID, config=ID, verb=ID), query=PARAMS, headers=FREE)


def _reply(part: Shape) -> Shape:
    message = _message(part)
    artifact = Shape(
        **dict.fromkeys(("name", "description", "extensions", "index", "append", "lastChunk"), PLAIN),
        artifactId=ID,
        parts=part,
        metadata=FREE,
    )
    # Before 1.0 a task, a message, an event or a push configuration stands bare, so one shape fits all.
    payload = Shape(
        **(message.declared | _PUSH.declared | {"parts": Field("message.parts", part)}),
        **dict.fromkeys(("name", "description", "final", "append", "lastChunk"), PLAIN),
        sessionId=ID,
        status=Shape(state=PLAIN, timestamp=PLAIN, message=message, update=Field("message", message)),
        history=message,
        artifact=Field("artifacts[]", artifact),
        artifacts=artifact,
        pushNotificationConfig=Field("push", _PUSH),
    )
    result = payload.plus(
        **dict.fromkeys(("task", "statusUpdate", "artifactUpdate"), Field("", payload)),
        message=message,
        tasks=Field("", payload),
        configs=payload,
        nextPageToken=ID,
    )
    error = Shape(code=PLAIN, status=PLAIN, message=PLAIN, data=FREE, details=FREE)
    return result.plus(jsonrpc=ID, result=Field("", result), error=error)


REPLY = _reply(_PART)
REPLY_03_PROTO = _reply(_PART_03_PROTO)
