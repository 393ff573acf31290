from pathlib import Path

import pytest

from passavant_policies.detect import ClassesError, Detector

EXAMPLE = (Path(__file__).parents[3] / "examples" / "classes.yaml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "source", [EXAMPLE, "\ufeff" + EXAMPLE.replace("\n", "\r\n")], ids=["clean", "windows"]
)
def test_the_example_finds_patterns_words_and_fields(found, source):
    detector = Detector(source)
    data = {
        "note": "é EMP-１23456 joins BLUE  heron, operation mistral",
        "employeeId": "a7",
        "carePathway": "b2",
    }
    assert detector.class_names == {"EMPLOYEE_ID", "PROJECT"}
    assert found(data, detector) == [
        ("EMPLOYEE_ID", "EMP-１23456"),
        ("PROJECT", "BLUE  heron"),
        ("PROJECT", "operation mistral"),
        ("EMPLOYEE_ID", "a7"),
        ("HEALTH", "b2"),
    ]
    assert found({"employeeId": "[EMPLOYEE_ID_4k7qxd]"}, detector) == []


def test_allowed_values_cross_but_not_others_that_hold_them(found):
    text = (
        "12 Harbour Street, Bristol BS1 4RN, +44 117 496 0000, Help@mortgages.example,"
        " jo.help@mortgages.example"
    )
    assert len(found(text)) == 4
    assert found(text, Detector(EXAMPLE)) == [("EMAIL", "jo.help@mortgages.example")]


def test_a_pattern_sees_each_piece_by_itself(found):
    detector = Detector("classes:\n  code:\n    patterns: ['^K[^!]+$']")
    assert found(["K1", "other", "a K2"], detector) == [("CODE", "K1")]


def test_a_pattern_that_would_backtrack_does_not_stall(found):
    detector = Detector("classes: {X: {patterns: ['(a+)+b']}}")
    assert found("a" * 200_000 + " aab", detector) == [("X", "aab")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("classes:\n  A: [", "line 2: not YAML"),
        ("clases: {}", "line 1: unknown key 'clases'"),
        ("classes:\n  A:\n    regex: [x]", "line 3: unknown key 'regex'"),
        ("classes:\n  A:\n    patterns:\n      - '(a'", "line 4: this pattern is not valid"),
        ("classes:\n  A:\n    patterns: ['(a)\\1']", "line 3: .*linear time"),
        ("classes:\n  A:\n    patterns: ['a*']", "line 3: .*empty"),
        ("classes:\n  A:\n    patterns:\n      - [A-Z]", "line 4: expected text"),
        ("classes:\n  A:\n    patterns: [ж]", "line 3: .*Latin"),
        ("classes:\n  A: {words: [x]}\n  a: {words: [y]}", "line 3: 'a' is given twice"),
        ("classes:\n  A:", "line 2: A has no patterns"),
        ("classes:\n  my class: {words: [x]}", "line 2: a class's name"),
        ("allowed: ['--']", "line 1: expected 1 to"),
        ("- a", "line 1: expected `classes` or `allowed`"),
        ("\0", "not YAML"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(source, message):
    with pytest.raises(ClassesError, match=message):
        Detector(source)
