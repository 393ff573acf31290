import gzip
import json
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from passavant_policies.judge import judge, walk_call
from passavant_policies.rewrite import StandIns
from passavant_policies.rules import rules_for
from passavant_policies.snapshot import ANONYMOUS, Party, Policy
from passavant_protocol.calls import read_call, write_call
from passavant_protocol.endpoints import Binding
from passavant_protocol.http import Request

VALUES = [
    "ines@mail.example",
    "jo@mail.example",
    "4539148803436467",
    "GB82 WEST 1234 5698 7654 32",
    "+33 6 12 34 56 78",
]
TEXTS = st.lists(st.sampled_from([*VALUES, "see", "é", '"', "\\", "\n"]), max_size=4).map("; ".join)
TREES = st.recursive(
    TEXTS | st.just(int(VALUES[2])) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=4),
    max_leaves=12,
)
MASK = 'permit (principal, action == Action::"mask", resource);'


def judged(body, cedar=""):
    call = read_call(Request("POST", "/message:send", "", {}, body), Binding.REST)
    verdict = judge(
        call,
        walk_call(call),
        ANONYMOUS,
        Party("partner"),
        rules_for(Policy(cedar=cedar)),
        StandIns(bytes(32), "partner"),
    )
    return verdict, write_call(call).body


def outline(tree):
    return (
        [outline(each) for each in (tree.values() if isinstance(tree, dict) else tree)]
        if isinstance(tree, dict | list)
        else tree is None
    )


@given(TREES, st.sampled_from(["", MASK]))
def test_what_is_found_is_replaced_and_no_member_is_lost(tree, cedar):
    verdict, crossed = judged(json.dumps({"message": {"parts": [{"data": tree}]}}).encode(), cedar)
    assert not any(value in crossed.decode() for value in VALUES)
    assert not any(value in tally.path for value in VALUES for tally in verdict.tallies)
    assert outline(json.loads(crossed)["message"]["parts"][0]["data"]) == outline(tree)
    assert not judged(crossed, cedar)[0].tallies


def test_a_data_url_is_read_if_it_is_text_and_refused_if_it_is_bytes():
    def sent(content):
        return judged(json.dumps({"message": {"parts": [{"url": f"data:,{quote(content)}"}]}}).encode())[0]

    assert sent(VALUES[0].encode()).word == "redacted"
    for content in (gzip.compress(VALUES[0].encode()), VALUES[0].encode("utf-16-le")):
        assert "UNINSPECTABLE" in sent(content).objection.message


def test_a_boolean_that_states_a_health_fact_does_not_cross():
    data = {"hiv_positive": True, "ssn_verified": True}
    body = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"data": data}]}}
    sent = json.loads(judged(json.dumps(body).encode())[1])["message"]["parts"][0]["data"]
    assert sent["hiv_positive"].startswith("[HEALTH_")
    assert sent["ssn_verified"] is True
