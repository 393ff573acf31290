import os
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest

from passavant_audit.checkpoints import Checkpoint, Signer
from passavant_audit.errors import ProofError
from passavant_audit.proofs import check_inclusion, prove
from passavant_audit.tree import Tree
from tests.audit.helpers import intent, naive_root, write


@pytest.mark.parametrize("size", range(1, 19))
def test_a_proof_holds_for_its_own_entry_and_place_and_no_other(size):
    leaves = [b"%d" % index for index in range(size)]
    checkpoint = Checkpoint("log", size, naive_root(leaves))
    for index, path in prove(leaves, range(size)).items():
        check_inclusion(leaves[index], index, path, checkpoint)
        wrong = [(b"other", index, path), (leaves[index], index, [*path, checkpoint.root])]
        wrong += [(leaves[index], place, path) for place in range(-1, size + 2) if place != index]
        for claim in wrong + [(leaves[index], index, path[:-1])] * bool(path):
            with pytest.raises(ProofError):
                check_inclusion(*claim, checkpoint)


def test_a_cosignature_is_for_one_checkpoint_and_is_no_signature():
    log, witness, tree = Signer.generate("gateway"), Signer.generate("registry"), Tree()
    cosigned = witness.cosign(log.sign(tree), 1e9)
    witness.verifier.witnessed(cosigned)
    assert log.verifier.open(cosigned).describes(tree)
    tree.append(b"more")
    for note in (log.sign(tree), log.sign(tree) + cosigned.splitlines(keepends=True)[-1], witness.sign(tree)):
        with pytest.raises(ProofError):
            witness.verifier.witnessed(note)


@pytest.mark.services
def test_go_s_sumdb_verifies_our_checkpoints_cosignatures_and_proofs(cli, logs, tmp_path):
    listed = subprocess.check_output(["dpkg", "-L", "golang-golang-x-mod-dev"], text=True).split()
    go = {
        **os.environ,
        "GO111MODULE": "off",
        "GOPATH": next(each for each in listed if each.endswith("gocode")),
    }
    subprocess.run(
        ["go", "build", "-o", tmp_path / "check", Path(__file__).with_name("check.go")], env=go, check=True
    )
    log = write(logs, [intent(task_id="é" if index % 100 == 0 else "") for index in range(4_201)])
    key = cli("audit", "bundle", "--task", "é", "--out", tmp_path / "bundle.zip").stdout.split()[-1]
    cli("audit", "export", "--format", "log", "--out", tmp_path / "logs")
    with ZipFile(tmp_path / "bundle.zip") as bundle:
        bundle.extractall(tmp_path / "bundle")
    command = [tmp_path / "check", tmp_path / "bundle", tmp_path / "logs" / log.name, key]
    assert subprocess.check_output(command, text=True) == "44 proofs, 4201 leaves\n"
    entries = tmp_path / "bundle" / "entries.jsonl"
    entries.write_bytes(entries.read_bytes().replace(b"broker", b"nobody", 1))
    assert subprocess.run(command, capture_output=True).returncode == 1
