"""From Cedar text to a program that is safe to put in force, or to an error that names the line."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from importlib.resources import files
from typing import Any, NamedTuple

import cedarpy

from passavant_policies.snapshot import Policy
from passavant_protocol.dialects import Operation
from passavant_protocol.errors import PassavantError

_PACKS = files(__package__) / "packs"
DEFAULT_PACK = (_PACKS / "default.cedar").read_text("utf-8")
SCHEMA = cedarpy.Schema.from_str((_PACKS / "schema.cedarschema").read_text("utf-8"))

_STRING_COMMENT_OR_END = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|;')
_BLANK = re.compile(r"(?:\s+|//[^\r\n]*)*+")
_RULE_ID = re.compile(r"[\w .:/-]{1,100}")


class PolicyError(PassavantError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem, line)
        self.problem, self.line = problem, line

    def __str__(self) -> str:
        return f"the rule at line {self.line}: {self.problem}"


class Program(NamedTuple):
    policies: cedarpy.PolicySet
    names: dict[str, str]  # for each of Cedar's own ids, the rule's @id
    naming_unsafe: frozenset[str]
    reaches_tokenize: bool  # some permit covers that rung
    reads: frozenset[str]  # the attributes that any rule looks at

    def named_in(self, errors: Iterable[str]) -> tuple[str, ...]:
        mentioned = re.findall(r"`(policy\d+)`", " ".join(errors))
        return tuple(sorted({self.names[each] for each in mentioned if each in self.names}))


def compile_policy(policy: Policy, class_names: Collection[str]) -> Program:
    vocabulary = {"class": class_names, "zone": ("local", "remote"), "operation": tuple(map(str, Operation))}
    statements = [*_statements(DEFAULT_PACK if policy.defaults else ""), *_statements(policy.cedar)]
    names: dict[str, str] = {}
    taken: set[str] = set()
    naming_unsafe, reaches_tokenize = set(), False
    reads: set[str] = set()
    for number, (line, text) in enumerate(statements):
        rule = _validated(text, line)
        name = rule.get("annotations", {}).get("id") or f"line-{line}"
        if not _RULE_ID.fullmatch(name):
            raise PolicyError("an @id is at most 100 letters, digits, spaces and . : / - _", line)
        if name in taken and not name.startswith("line-"):
            raise PolicyError(f'another rule has the @id "{name}" too', line)
        taken.add(name)
        names[f"policy{number}"] = name
        _check_words(rule, vocabulary, line)
        actions = {node["id"] for node in _nodes(rule["action"]) if "id" in node}
        if "disclose_unsafe" in actions:
            naming_unsafe.add(f"policy{number}")
        reaches_tokenize |= rule["effect"] == "permit" and (
            not actions or bool(actions & {"tokenize", "cross"})
        )
        reads.update(node["attr"] for node in _nodes(rule) if isinstance(node.get("attr"), str))
        if _takes_whole_context(rule):
            reads |= {"path", "reviewed"}
    policies = cedarpy.PolicySet.from_str("\n".join(text for _, text in statements))
    return Program(policies, names, frozenset(naming_unsafe), reaches_tokenize, frozenset(reads))


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each rule with its first line. Cedar's own errors give no position."""
    ends = [token.end() for token in _STRING_COMMENT_OR_END.finditer(text) if token[0] == ";"]
    line = 1
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        statement = text[start:end]
        rule = _BLANK.sub("", statement, count=1)
        if rule:
            yield line + statement.count("\n") - rule.count("\n"), rule
        line += statement.count("\n")


def _validated(text: str, line: int) -> dict[str, Any]:
    try:
        parsed = json.loads(cedarpy.policies_to_json_str(text))
    except ValueError as error:
        hint = "" if text.endswith(";") else ' (a rule ends with ";")'
        raise PolicyError(f"{error}{hint}", line) from None
    if parsed["templates"]:
        raise PolicyError("templates (?principal, ?resource) are not supported", line)
    rule: dict[str, Any] = parsed["staticPolicies"]["policy0"]
    if rule["action"] == {"op": "==", "entity": {"type": "Action", "id": "cross"}}:
        raise PolicyError('"cross" is a group, so this never applies: write action in Action::"cross"', line)
    for problem in cedarpy.validate_policies(text, SCHEMA).errors:
        raise PolicyError(problem.error.removeprefix("for policy `policy0`, "), line)
    return rule


def _check_words(rule: dict[str, Any], vocabulary: dict[str, Collection[str]], line: int) -> None:
    """A misspelt class is valid Cedar, and a forbid that names one would silently never apply."""
    for node in _nodes(rule["conditions"]):
        for sides in (node[operator] for operator in ("==", "!=", "contains") if operator in node):
            for one, other in ((sides["left"], sides["right"]), (sides["right"], sides["left"])):
                attribute = one.get(".", {}).get("attr")
                for word in (each.get("Value") for each in other.get("Set", [other])):
                    if (
                        attribute in vocabulary
                        and isinstance(word, str)
                        and word not in vocabulary[attribute]
                    ):
                        raise PolicyError(_unknown(attribute, word, vocabulary[attribute]), line)


def _unknown(attribute: str, word: str, known: Collection[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    close = get_close_matches(word.lower(), by_lower, n=1)
    hint = f'did you mean "{by_lower[close[0]]}"?' if close else f"choose from {', '.join(known)}"
    return f"there is no {attribute} {json.dumps(word)}: {hint}"


def _takes_whole_context(rule: dict[str, Any]) -> bool:
    context = {"Var": "context"}
    nodes = list(_nodes(rule))
    return nodes.count(context) > sum(node.get("left") == context and "attr" in node for node in nodes)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)
