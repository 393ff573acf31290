"""The detector's speed, beside Presidio's where that is installed, and its scores on labelled sets.

python benchmarks/detection.py [--data FOLDER] [--growth]
"""

import argparse
import json
import random
import time
import uuid
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import mean, median, quantiles
from typing import NamedTuple

from passavant_policies.detect import Detector
from passavant_policies.pieces import Piece

CLEAN = """The committee reviewed the quarterly figures and agreed to keep the current pricing.
Demand in the northern region rose by {n} percent, while delivery times stayed within the agreed window.
Please compare the three offers and rank them by total cost over {n} years.
The property is a detached house with a garden, built in 19{n} and recently renovated.
Rates are expected to remain stable until the autumn, although lenders have tightened their criteria.
Summarise the main risks for the account team and suggest what should happen next.
Our analysts in Toronto expect a modest recovery in March, led by orders from Siemens and Airbus.
The loan amount is $4{n},000 over 25 years at 4.{n}%, under reference LN-2025-00{n}.
Inventory remains low, and homes sell within {n} days on average.""".splitlines()
PERSONAL = """The applicant, Amara Okonjo, can be reached on 415-555-01{n} or at amara{n}@example.org.
Her partner Daniel Weiss was born on 3 May 19{n} and lives at {n} Orchard Lane, Leeds LS8 2QF.
Mr Haddad paid with card 4111 1111 1111 1111 and gave 219-09-99{n} as his SSN.
Ask Priya whether the refund reached GB29 NWBK 6016 1331 9268 19.""".splitlines()
KEYS = ["rate", "term", "region", "status", "amount", "channel", "priority", "quantity", "segment", "phase"]
AWKWARD = {
    "prose": " ".join(CLEAN + PERSONAL).replace("{n}", "42") + "\n",
    "all digits": "4111111111",
    "spaced digits": "4111 06 12 555-01 ",
    "all capitals": "THE QUICK BROWN FOX ",
    "one long word": "a",
    "findings": "Maria Gonzalez, m{n}@example.org, +1 415 555 0132\n",
    "labels": "password: ssn name=dob born at 12 rue ",
    "escapes": "%41&amp;\\u0041\u200b",
}


class Scores(NamedTuple):
    recall: float  # values of which every letter and digit is covered
    precision: float  # covered letters and digits that belong to a value
    f2: float
    false_alarms: float  # documents without a value that drew a finding


def read_set(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def score(detector: Detector, documents: list[dict]) -> Scores:
    """Text labelled OTHER is neither required nor penalised."""
    caught, touched, right, wrong = [], [], 0, 0
    for document in documents:
        text = document["text"]
        counted = {index for index, character in enumerate(text) if character.isalnum()}
        found = counted & {i for hit in detector.scan([Piece(text)]) for i in range(hit.start, hit.end)}
        spans = [
            (span["type"], counted & set(range(span["start"], span["end"]))) for span in document["spans"]
        ]
        values = [characters for kind, characters in spans if kind != "OTHER" and characters]
        stray = found.difference(*(characters for _, characters in spans))
        caught += [value <= found for value in values]
        touched += [] if values else [bool(stray)]
        right += len(found & set().union(*values))
        wrong += len(stray)
    recall, precision = sum(caught) / (len(caught) or 1), right / (right + wrong or 1)
    f2 = 5 * precision * recall / (4 * precision + recall or 1)
    return Scores(recall, precision, f2, sum(touched) / (len(touched) or 1))


def prose(source: random.Random, personal: bool) -> str:
    sentences = source.choices(CLEAN, k=14)
    sentences[:0] = PERSONAL if personal else []
    text = " ".join(sentence.format(n=source.randrange(10, 99)) for sentence in sentences)
    return text[:1000]


def message(source: random.Random, personal: bool) -> list[Piece]:
    """2 KB in about ninety pieces: half prose, half a data part."""
    pieces = [Piece(prose(source, personal))]
    for row in range(45):
        key = "_".join(source.sample(KEYS, 2))
        values = [
            source.choice(KEYS),
            str(source.randrange(10**6)),
            f"{source.random() * 1000:.2f}",
            "2025-03-11",
        ]
        value = source.choice(values) if row % 15 else str(uuid.UUID(int=source.getrandbits(128)))
        pieces += [Piece(key), Piece(value, ("items", key))]
    return pieces


def microseconds[T](work: Callable[[T], object], inputs: list[T]) -> list[float]:
    """The CPU time of each call."""
    times = []
    for item in inputs:
        start = time.process_time()
        work(item)
        times.append((time.process_time() - start) * 1e6)
    return times


def presidio() -> Callable[[str], object] | None:
    """Presidio as it comes: its default recognisers, on en_core_web_lg."""
    if not (find_spec("presidio_analyzer") and find_spec("en_core_web_lg")):
        return None
    import tldextract
    from presidio_analyzer import AnalyzerEngine

    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())  # or it would fetch its list of domains
    engine = AnalyzerEngine()
    return lambda text: engine.analyze(text, "en")


def speed(detector: Detector, samples: list[str]) -> None:
    source, rival = random.Random(1), presidio()
    kinds = {"nothing to find": False, "a dozen values": True}
    for label, personal in kinds.items():
        times = microseconds(detector.scan, [message(source, personal) for _ in range(2000)])[200:]
        print(f"2 KB message, {label}: {median(times):.0f} µs, p99 {quantiles(times, n=100)[98]:.0f} µs")
    loads = {label: [prose(source, personal) for _ in range(200)] for label, personal in kinds.items()}
    if samples:
        loads["the labelled messages"] = [
            "\n\n".join(source.choices(samples, k=20))[:1000] for _ in range(200)
        ]
    for label, texts in loads.items():
        ours, theirs = [], []
        # They take turns, so that both meet the same load. Round 0 loads what is loaded on first use.
        for turn in range(11):
            times = microseconds(lambda text: detector.scan([Piece(text)]), texts)
            ours += times if turn else []
            times = microseconds(rival, texts[turn::11]) if rival else []
            theirs += times if turn else []
        print(f"1 KB of text, {label}: {mean(ours):.0f} µs", end="")
        print(
            f"; Presidio {mean(theirs):.0f} µs, {mean(theirs) / mean(ours):.0f} times as long"
            if rival
            else ""
        )
    if not rival:
        print("Presidio was not run: it needs presidio-analyzer and en_core_web_lg in this environment.")


def growth(detector: Detector) -> None:
    sizes = (1, 100, 1000, 10_000)
    print(f"\n{'µs a KB':<16}" + "".join(f"{size:>9,} KB" for size in sizes))
    for name, unit in AWKWARD.items():
        print(f"{name:<16}", end="")
        for size in sizes:
            text = "".join(unit.replace("{n}", str(n)) for n in range(size * 1000 // len(unit) + 1))
            times = microseconds(detector.scan, [[Piece(text)]] * (9 if size == 1 else 1))
            print(f"{median(times) * 1000 / len(text):>12,.0f}", end="", flush=True)
        print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of labelled sets, as NAME.jsonl")
    parser.add_argument("--growth", action="store_true", help="time awkward texts of 1 KB to 10 MB")
    arguments = parser.parse_args()
    sets = sorted(arguments.data.glob("*.jsonl")) if arguments.data else []
    if arguments.data and not sets:
        parser.error(f"{arguments.data} holds no .jsonl file")
    detector = Detector()
    traffic = [path for path in sets if path.stem in ("agent-traffic", "negatives")]
    speed(detector, [document["text"] for path in traffic for document in read_set(path)])
    if sets:
        print(f"\n{'':<16}" + "".join(f"{name:>14}" for name in Scores._fields))
    for path in sets:
        print(f"{path.stem:<16}" + "".join(f"{figure:>14.3f}" for figure in score(detector, read_set(path))))
    if arguments.growth:
        growth(detector)


if __name__ == "__main__":
    main()
