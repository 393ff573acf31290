import json
import os
from base64 import b64encode
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from passavant_audit.checkpoints import Checkpoint, Signer, Verifier
from passavant_audit.errors import EntryTooLarge, ProofError
from passavant_audit.leaves import MAX_LEAF_BYTES, decode, encode
from passavant_audit.tree import Tree, leaf_hash
from tests.audit.helpers import intent, naive_root

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
SIGNER = Signer("log.example", KEY)


def tree_of(leaves):
    tree = Tree()
    tree.extend(leaves)
    return tree


def signed(text):
    signature = b64encode(SIGNER.verifier.key_id + KEY.sign(text.encode())).decode()
    return f"{text}\n— log.example {signature}\n"


def test_known_roots():
    assert Tree().root().hex() == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    assert tree_of([b""]).root().hex() == "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d"


@given(st.lists(st.binary(max_size=8), max_size=70))
def test_every_root_matches_the_rfc_across_saving_and_loading(leaves):
    tree = Tree()
    for size, leaf in enumerate(leaves, 1):
        tree = Tree.from_bytes(tree.to_bytes())
        tree.append(leaf)
        assert (tree.size, tree.root()) == (size, naive_root(leaves[:size]))


@pytest.mark.parametrize("cut", [0, 7, 8, 40, 71])
def test_a_cut_frontier_is_refused(cut):
    with pytest.raises(ProofError):
        Tree.from_bytes(tree_of([b"a"] * 3).to_bytes()[:cut])


def test_a_checkpoint_is_a_c2sp_note():
    leaves = [b"a", b"b", b"c"]
    note = Signer.parse(SIGNER.to_text() + "\n").sign(tree_of(leaves))
    assert note == signed(f"log.example\n3\n{b64encode(naive_root(leaves)).decode()}\n")
    assert Verifier.parse(SIGNER.vkey).open(note) == Checkpoint("log.example", 3, naive_root(leaves))


def test_other_signatures_are_ignored_but_prove_nothing():
    theirs = [Signer.generate("witness").sign(Tree()).split("\n\n")[1] for _ in range(16)]
    note = SIGNER.sign(Tree())
    assert SIGNER.verifier.open(note + "".join(theirs)).size == 0
    with pytest.raises(ProofError, match="not signed by"):
        SIGNER.verifier.open(note.split("\n\n")[0] + "\n\n" + theirs[0])


def test_a_checkpoint_of_another_log_is_refused():
    with pytest.raises(ProofError, match="another log"):
        SIGNER.verifier.open(signed(f"other.example\n0\n{b64encode(bytes(32)).decode()}\n"))


@given(st.data())
def test_a_changed_note_never_says_something_else(data):
    note = SIGNER.sign(tree_of([b"a"] * 12))
    at = data.draw(st.integers(0, len(note) - 1))
    changed = note[:at] + data.draw(st.text(st.characters(), max_size=2)) + note[at + 1 :]
    try:
        opened = SIGNER.verifier.open(changed)
    except ProofError:
        return
    assert opened == SIGNER.verifier.open(note)


@pytest.mark.parametrize("vkey", ["", "a+b+c", SIGNER.vkey.replace("log", "gol"), SIGNER.to_text()])
def test_a_malformed_vkey_is_refused(vkey):
    with pytest.raises(ProofError):
        Verifier.parse(vkey)


@given(st.text(st.characters() | st.sampled_from('\n\r\0"\\\x85\u2028\u2029\x1c\ud800\udfff')))
def test_odd_text_neither_stops_an_entry_nor_forges_a_line(text):
    leaf = encode(intent(method=text), 7)
    assert len(leaf.decode().splitlines()) == 1
    expected = "".join("\ufffd" if "\ud800" <= each <= "\udfff" else each for each in text)
    assert decode(leaf).method == json.loads(leaf).get("method", "") == expected


def test_a_leaf_may_reach_the_limit_but_not_pass_it():
    room = MAX_LEAF_BYTES - len(encode(intent(method="x", time=1.0), 0)) + 1
    assert len(encode(intent(method="x" * room, time=1.0), 0)) == MAX_LEAF_BYTES
    with pytest.raises(EntryTooLarge):
        encode(intent(method="x" * (room + 1), time=1.0), 0)


@pytest.mark.services
def test_vectors_computed_by_go():
    vectors = json.loads((Path(os.environ["PASSAVANT_TEST_DATA"]) / "facts/merkle-vectors.json").read_bytes())
    leaves = [leaf.encode() for leaf in vectors["leaves"]]
    assert [leaf_hash(leaf).hex() for leaf in leaves] == vectors["leaf_hashes"]
    assert [tree_of(leaves[:size]).root().hex() for size in range(len(leaves) + 1)] == vectors["roots"]
    for note in (vectors["checkpoint"], vectors["cosigned_checkpoint"]):
        assert Verifier.parse(vectors["verifier_key"]).open(note).describes(tree_of(leaves))
    large = vectors["tiled_log"]
    assert tree_of(b"%d" % index for index in range(large["size"])).root().hex() == large["root"]
