"""The detector on whole messages, against the targets in docs/detection.md."""

import os
import re
from pathlib import Path

import pytest

from benchmarks.detection import read_set, score
from passavant_policies.pieces import Piece


def heldout():
    for line in Path(__file__).with_name("heldout.txt").read_text(encoding="utf-8").splitlines()[2:]:
        text, *marks = re.split(r"⟦(.*?)\|(\w+)⟧", line.replace("\\n", "\n"))
        spans = []
        for value, data_class, rest in zip(marks[::3], marks[1::3], marks[2::3], strict=True):
            spans.append({"start": len(text), "end": len(text) + len(value), "type": data_class})
            text += value + rest
        yield {"text": text, "spans": spans}


def test_held_out_messages_meet_the_targets(detector):
    scores = score(detector, list(heldout()))
    assert scores.recall >= 0.92
    assert scores.precision >= 0.93
    assert scores.false_alarms <= 0.15


def test_redacted_messages_hold_nothing_more_to_find(detector):
    for document in heldout():
        text = document["text"]
        for hit in reversed(detector.scan([Piece(text)])):
            text = f"{text[: hit.start]}[{hit.data_class}_4k7qxd]{text[hit.end :]}"
        assert detector.scan([Piece(text)]) == [], text


@pytest.mark.services
def test_development_sets_meet_the_targets(detector):
    folder = Path(os.environ["PASSAVANT_TEST_DATA"]) / "pii"
    traffic = score(detector, read_set(folder / "agent-traffic.jsonl"))
    assert traffic.recall >= 0.92
    assert traffic.precision >= 0.93
    assert score(detector, read_set(folder / "negatives.jsonl")).false_alarms <= 0.15
    presidio = {
        "popcorn": 0.921,
        "presidio-synth": 0.624,
        "sequoia": 0.875,
        "uner-ewt": 0.872,
        "wnut17": 0.626,
    }
    for name, f2 in presidio.items():
        assert score(detector, read_set(folder / f"{name}.jsonl")).f2 > f2, name
