"""python -m training DATA ENGLISH FRENCH: train the name model and write its weights into the package."""

import argparse
from pathlib import Path

import numpy as np

from passavant_policies.detect.folding import EDGE, INVISIBLE, SPACED, fold
from passavant_policies.detect.tagger import WEIGHTS, Lexicon, features
from passavant_policies.detect.words import word_bounds
from training.generate import NAME, OTHER, UNSURE, Generator, Text
from training.lexicon import Vectors, Words, build
from training.lists import Lists
from training.network import Network

SEED = 1
EPOCHS = 20
SENTENCES = 80_000  # generated anew for each epoch
BATCH = 2048  # words
RATE = 0.004


def _encode(texts: list[Text]) -> tuple[bytes, np.ndarray]:
    """All the texts as one, and the label of each character."""
    parts = [(EDGE * 8, OTHER), *(part for text in texts for part in text), (EDGE * 8, OTHER)]
    folded = np.frombuffer(fold("".join(part for part, _ in parts)), np.uint8)
    labels = np.repeat([label for _, label in parts], [len(part) for part, _ in parts])
    return folded[folded != INVISIBLE].tobytes(), labels[folded != INVISIBLE]


def train(words: Words, generator: Generator, out: Path) -> None:
    lexicon = Lexicon(words.tables)
    network = Network(words.facts, SEED)
    for epoch in range(EPOCHS):
        text, labels = _encode(generator.epoch(SENTENCES))
        starts, ends = word_bounds(text.translate(SPACED))
        keys, traits, initials = features(text, starts, ends)
        rows, labels = lexicon.rows(keys), labels[starts]
        # Forget some words, names above all, as if they had never been seen or were misspelt.
        share = np.where(rows >= lexicon.common, 0.04, 0.003)
        rows[network.random.random(len(rows)) < share] = lexicon.unknown
        errors = []
        for first in range(0, len(rows) - BATCH, BATCH):
            batch = slice(first, first + BATCH)
            found = lexicon.candidates(rows[batch], initials[batch])
            found = found[labels[batch][found] != UNSURE]
            progress = (epoch + first / len(rows)) / EPOCHS
            rate = RATE * min(progress * 50 + 0.01, 1 - progress)
            truth = (labels[batch][found] == NAME).astype(np.float32)
            errors.append(network.learn(rows[batch], traits[:, batch], found, truth, rate))
        print(f"epoch {epoch + 1}: {len(rows)} words, mean error {np.mean(errors):.4f}", flush=True)
    np.savez(out, **words.tables, **network.export())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder of labelled corpora, as NAME.jsonl.gz")
    parser.add_argument("english", type=Path, help="the vocab folder of en_core_web_lg 3.8")
    parser.add_argument("french", type=Path, help="the vocab folder of fr_core_news_md 3.8")
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    lists = Lists.load()
    words = build(Vectors(arguments.english), Vectors(arguments.french), lists)
    train(words, Generator(lists, words.pools, arguments.data, SEED), arguments.out)


if __name__ == "__main__":
    main()
