"""What is known of a word before training: its vectors, how often it takes a capital, the lists it is on."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import srsly
from spacy.strings import hash_string

from passavant_policies.detect.folding import SPACED, fold, plain_words
from passavant_policies.detect.tagger import BUCKETS, ROW_BITS, features, key_parts
from passavant_policies.detect.words import word_bounds
from training.lists import Lists

SIZE = 240_000  # words; with their vectors they must stay under 10 MB
ABSENT = 1_000_000  # the rank of a spelling that the vectors lack
FREE = (1 << 31) - 1  # a slot that holds no word
LOWER, TITLE, UPPER = range(3)
FLAGS = 3  # the last columns of `facts`, which say that a word is on a list of names


def _plain(word: str) -> bytes | None:
    plain = fold(word).translate(SPACED)
    return plain if plain.isalpha() and len(plain) < 24 else None


def _keys(words: list[bytes]) -> np.ndarray:
    text = b" " * 8 + b" ".join(words) + b" " * 8
    return features(text, *word_bounds(text)).keys


class Vectors:
    """The word vectors of a spaCy package, whose keys come commonest first. Its pipeline is not used."""

    def __init__(self, vocab: Path) -> None:
        strings = {hash_string(text): text for text in json.loads((vocab / "strings.json").read_bytes())}
        self._table = np.load(vocab / "vectors", mmap_mode="r")
        self.spellings: dict[tuple[bytes, int], tuple[int, int, str]] = {}
        for rank, (key, row) in enumerate(srsly.read_msgpack(vocab / "key2row").items()):
            word = strings.get(key, "")
            if word.isalpha() and (plain := _plain(word)):
                case = LOWER if word.islower() else UPPER if word.isupper() else TITLE
                self.spellings.setdefault((plain, case), (rank, row, word))

    def ranks(self, words: list[bytes]) -> np.ndarray:
        return np.array([[self.spellings.get((w, case), (ABSENT,))[0] for case in range(3)] for w in words])

    def reduced(self, words: list[bytes], cases: tuple[int, ...], width: int) -> np.ndarray:
        """The principal components of the first of these spellings that each word has."""
        found = [next(filter(None, (self.spellings.get((w, c)) for c in cases)), (0, -1))[1] for w in words]
        rows = np.array(found)
        vectors = self._table[rows[rows >= 0]]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
        vectors -= vectors.mean(0)
        variances, axes = np.linalg.eigh(vectors[:80_000].T @ vectors[:80_000])
        reduced = np.zeros((len(words), width), np.float32)
        reduced[rows >= 0] = vectors @ (axes[:, -width:] / variances[-width:] ** 0.25)
        return reduced / reduced[rows >= 0].std() * 0.5


@dataclass
class Words:
    tables: dict[str, np.ndarray]  # what the tagger's Lexicon is made of
    facts: np.ndarray  # a row for each key, and a last one for unknown words
    pools: dict[str, list[str]]  # words to fill templates with, commonest first


def _perfect_hash(keys: np.ndarray) -> dict[str, np.ndarray]:
    """Find each bucket, fullest first, a shift that sends all its keys to free slots."""
    buckets, slots, checks = key_parts(keys)
    members = defaultdict(list)
    for row, bucket in enumerate(buckets.tolist()):
        members[bucket].append(row)
    shifts, table = np.zeros(BUCKETS, np.int32), np.full(1 << ROW_BITS, FREE, np.int32)
    tries = (np.random.default_rng(0).permutation(1 << ROW_BITS) - (1 << ROW_BITS - 1)).reshape(-1, 128)
    for bucket, rows in sorted(members.items(), key=lambda item: -len(item[1])):
        fitting = (some[(table[slots[rows, None] ^ some] == FREE).all(0)] for some in tries)
        shifts[bucket] = next(some for some in fitting if len(some))[0]
        table[slots[rows] ^ shifts[bucket]] = checks[rows] ^ rows
    return {"shifts": shifts, "slots": table}


def _name_score(vectors: np.ndarray, names: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How like a listed name each word is, from about 0 to 1. It carries the lists over to unlisted words."""
    known = names | others
    x, y = vectors[known], np.where(names[known], 1, -1).astype(np.float32)
    weights = np.linalg.solve(x.T @ x + 10 * np.eye(x.shape[1], dtype=np.float32), x.T @ (y - y.mean()))
    score = vectors @ weights
    low, high = np.median(score[others]), np.median(score[names])
    return (score - low) / (high - low)


def build(english: Vectors, french: Vectors, lists: Lists) -> Words:
    def on(names) -> set[bytes]:
        return {word for name in names for word in plain_words(name) if word.isalpha()}

    given = on(name for names in lists.given for name in names)
    surnames = on(name for names in lists.surnames for name in names)
    census = {name.lower().encode(): rank for rank, name in enumerate(lists.census)}
    places = {plain: people for name, people in lists.places.items() if (plain := _plain(name))}
    priority = dict.fromkeys(sorted(given | surnames), 150_000.0) | {b"0" * n: 0.0 for n in range(1, 9)}
    for vectors in (english, french):
        for (word, case), (rank, _, _) in vectors.spellings.items():
            priority[word] = min(priority.get(word, ABSENT), rank * (0.6 if case == TITLE else 1))
    words = sorted(priority, key=priority.__getitem__)
    buckets, slots, _ = key_parts(_keys(words))
    _, distinct = np.unique((buckets << ROW_BITS) + slots, return_index=True)
    words = [words[index] for index in np.sort(distinct)[:SIZE]]

    ranks = np.stack([english.ranks(words), french.ranks(words)], 1)
    lower, title = ranks[:, :, LOWER].min(1), ranks[:, :, TITLE].min(1)
    is_given, is_surname = (np.array([word in names for word in words]) for names in (given, surnames))
    census_rank = np.array([census.get(word, ABSENT) for word in words])
    population = np.array([places.get(word) or 1 for word in words])
    vectors = np.hstack(
        [
            english.reduced(words, (TITLE, UPPER, LOWER), 96),
            french.reduced(words, (TITLE, UPPER, LOWER), 64),
            english.reduced(words, (LOWER,), 32),
            french.reduced(words, (LOWER,), 24),
        ]
    )
    common = (ranks[:, :, LOWER] < np.minimum(ranks[:, :, TITLE], 60_000)).any(1) | (lower * 2 < title)
    on_a_list = is_given | is_surname | (census_rank < ABSENT)
    names = (is_given | is_surname | (census_rank < 20_000)) & ~common & (population < 50_000)
    others = ~on_a_list & ((population > 1) | (lower < title) | (title < 60_000))
    score = _name_score(vectors[:, :160], names, others)
    facts = np.column_stack(
        [
            vectors,
            np.log(ABSENT / (ranks.reshape(-1, 6) + 20)) / 3,
            np.log((ranks[:, :, LOWER] + 20) / (ranks[:, :, TITLE] + 20)) / 2,
            np.log(population) / 8,
            score,
            np.ones(len(words)),
            is_given,
            is_surname,
            np.log(ABSENT / (census_rank + 20)) / 5,
        ]
    ).astype(np.float32)

    maybe_name = (is_given | (census_rank < 2000) | (is_surname & (lower > 3000))) & (lower > 400)
    tier = np.where(common, maybe_name, np.where(on_a_list | (score > 0.4), 2, 0))
    tier[[index for index, word in enumerate(words) if len(word) < 2 or word.isdigit()]] = 0
    # Frequent words and acronyms that nobody bears are many of the capitals, and not worth a look.
    upper = ranks[:, :, UPPER].min(1)
    frequent = (common & (lower < 3000)) | ((upper < 30_000) & (upper * 3 < np.minimum(lower, title)))
    unborne = ~is_given & ~is_surname & (census_rank == ABSENT) & np.array([len(word) > 2 for word in words])
    tier[frequent & unborne] = -1

    def pool(chosen: np.ndarray, case: int, sources=(english, french)) -> list[str]:
        spelt = (
            next(filter(None, (s.spellings.get((words[i], case)) for s in sources)), None)
            for i in chosen.nonzero()[0]
        )
        return [word for _, _, word in sorted(filter(None, spelt)) if len(word) > 1]

    proper = ~common & (title < lower) & (lower > 12_000)
    pools = {
        "names": pool(
            proper & (score > 0.85) & (population < 20_000) & (title > np.where(on_a_list, 15_000, 40_000)),
            TITLE,
        ),
        "things": pool(proper & (score < 0.35) & ~on_a_list & (population == 1), TITLE),
        "acronyms": pool((ranks[:, :, UPPER].min(1) < np.minimum(lower, title)) & ~is_given, UPPER)[:6000],
        "borne": pool((tier == 1) & (lower < 6000), LOWER),
        "rare": pool((lower > 40_000) & (lower < title) & ~is_given, LOWER),
        "en": pool(ranks[:, 0, LOWER] < np.minimum(ranks[:, 0, TITLE], 40_000), LOWER, [english]),
        "fr": pool(ranks[:, 1, LOWER] < np.minimum(ranks[:, 1, TITLE], 40_000), LOWER, [french]),
    }
    order = np.argsort(tier, kind="stable")
    facts = np.vstack([facts[order], np.zeros_like(facts[:1])])
    tiers = np.array([(tier < above).sum() for above in range(4)])
    return Words({**_perfect_hash(_keys(words)[order]), "tiers": tiers}, facts, pools)
