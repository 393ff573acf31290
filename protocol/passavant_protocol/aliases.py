"""Tasks and contexts that a caller knows by other ids than the agent's."""

from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec

from passavant_protocol.calls import Call
from passavant_protocol.endpoints import Binding

_TASKS = frozenset({"id", "taskId", "task_id", "referenceTaskIds", "reference_task_ids"})
_CONTEXTS = frozenset({"contextId", "context_id", "sessionId"})
_RESOURCES = frozenset({"name", "parent"})  # 0.3's protobuf form: tasks/ID/...
_CONTENT = frozenset({"parts", "content", "metadata", "error"})


class Aliases(NamedTuple):
    """Each id, and the one to put in its place."""

    tasks: dict[str, str]
    contexts: dict[str, str]

    def inverse(self) -> "Aliases":
        return Aliases(*({new: old for old, new in ids.items()} for ids in self))

    def swap_call(self, call: Call) -> None:
        for tree in (*call.body, call.query, call.path):
            self.swap(tree)
        call.protobuf = None
        if call.binding is Binding.REST:
            path = unquote(call.request.path)
            for old, new in self.tasks.items():
                path = path.replace(f"/{old}", f"/{new}")
            call.request = msgspec.structs.replace(call.request, path=quote(path, safe="/:"))

    def swap(self, tree: Any) -> None:
        """Only where the protocol has ids: one as short as "1" can be anything elsewhere."""
        if isinstance(tree, list):
            for member in tree:
                self.swap(member)
        elif isinstance(tree, dict) and "jsonrpc" in tree:
            self.swap([tree.get("params"), tree.get("result")])
        elif isinstance(tree, dict):
            for key, value in tree.items():
                if key in _TASKS or key in _CONTEXTS:
                    tree[key] = _swapped(value, self.tasks if key in _TASKS else self.contexts)
                elif key in _RESOURCES and str(value).startswith("tasks/"):
                    tree[key] = "/".join(_swapped(value.split("/"), self.tasks))
                elif key not in _CONTENT:
                    self.swap(value)


def _swapped(value: Any, ids: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_swapped(each, ids) for each in value]
    return ids.get(value, value) if isinstance(value, str) else value
