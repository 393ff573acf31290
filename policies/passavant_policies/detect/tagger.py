"""The name model: a vector for each word, and a small network over a window of nine of them.

Words are hashed and looked up in NumPy, so that one never seen costs what any other does.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from passavant_policies.detect.folding import SPACED, UNACCENTED

WEIGHTS = Path(__file__).with_name("names.npz")
REACH = 4  # words on each side
WINDOW = np.arange(-REACH, REACH + 1)
TRAIT_BITS = 13
ROW_BITS = 18
BUCKETS = 1 << 16
BLOCK = 4096  # words at a time, which bounds memory

type Array = NDArray[Any]


def _shape_of(byte: int) -> int:
    letter = UNACCENTED[byte : byte + 1]
    kind = "é" if chr(byte) == "é" else "A" if letter.isupper() else "a" if letter.islower() else None
    return ord(kind) if kind else ord("0") if letter.isdigit() else ord("?") if SPACED[byte] != 32 else byte


_LETTERS = SPACED.translate(bytes.maketrans(b"123456789", b"000000000"))
_SHAPES = bytes(map(_shape_of, range(256)))
# By a length of 0 to 8: what keeps that many of a 64-bit word's first bytes, and what leaves its last.
_KEEP = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)
_DROP = np.array([64 - 8 * max(n, 1) for n in range(9)], np.uint64)
_DROP_TO_THREE = np.maximum(_DROP, 40)
_MIX, _MIX_AGAIN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_TRAIT_MIX = np.array([[0xD6E8FEB86659FD93], [0xA0761D6478BD642F], [0xE7037ED1A0B428DB], [_MIX]], np.uint64)
_INITIAL = np.uint64(0x10101010101010FF)  # bit 4 is set in "0" and "?", and in no letter's shape
_CHECK = (1 << 30) - (1 << ROW_BITS)
_TRAIT_BASE = np.arange(4)[:, None] << TRAIT_BITS


class Features(NamedTuple):
    keys: Array  # a hash of each word, without case or accents
    traits: Array  # four rows: its first letters, last letters, shape, and the punctuation before it
    initials: Array  # the shape of its first character, or above 255 if digits or foreign letters follow


def _at_every_byte(data: bytes) -> Array:
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


def features(accented: bytes, starts: Array, ends: Array) -> Features:
    """Describe the words of a text that has eight spare bytes at each end."""
    letters, shapes = (
        _at_every_byte(accented.translate(_LETTERS)),
        _at_every_byte(accented.translate(_SHAPES)),
    )
    lengths = ends - starts
    keep = _KEEP.take(lengths, mode="clip")
    head, tail, shape = letters[starts] & keep, letters[ends - 8], shapes[starts] & keep
    gaps = starts.copy()
    gaps[1:] -= ends[:-1]
    traits = np.empty((4, len(starts)), np.uint64)
    np.bitwise_and(head, _KEEP[3], traits[0])
    np.right_shift(tail, _DROP_TO_THREE.take(lengths, mode="clip"), traits[1])
    traits[2] = shape
    np.right_shift(shapes[starts - 8], _DROP_TO_THREE.take(gaps, mode="clip"), traits[3])
    traits *= _TRAIT_MIX
    traits >>= np.uint64(64 - TRAIT_BITS)
    head *= _MIX
    head ^= tail >> _DROP.take(lengths, mode="clip")
    head *= _MIX_AGAIN
    return Features(head, traits.view(np.int64) + _TRAIT_BASE, (shape & _INITIAL).view(np.int64))


def key_parts(keys: Array) -> tuple[Array, Array, Array]:
    """Each key's bucket, its slot before the bucket's shift, and the bits that tell it from other keys."""
    bits = keys.view(np.int64)
    return (bits >> 30) & (BUCKETS - 1), (keys >> np.uint64(64 - ROW_BITS)).view(np.int64), bits & _CHECK


class Lexicon:
    """A perfect hash from a word's key to its row.

    Everyday words come first, then possible names, then one row for all that are unknown.
    """

    def __init__(self, tables: Mapping[str, Array]) -> None:
        self._shifts, self._slots = tables["shifts"], tables["slots"]
        # Rows before `common` are words mostly written in lower case; those before `everyday` are no names
        # then.
        everyday, self.common, self.unknown = tables["tiers"].tolist()
        self._least_row = np.full(256, self.unknown + 1)
        self._least_row[[ord("A"), ord("a"), ord("é")]] = 0, everyday, everyday

    def rows(self, keys: Array) -> Array:
        buckets, slots, checks = key_parts(keys)
        # A slot holds a row mixed with its word's check, so another word's check makes it too large to be
        # one.
        checks ^= self._slots.take(slots ^ self._shifts.take(buckets))
        np.minimum(checks, self.unknown, out=checks)
        return checks

    def candidates(self, rows: Array, initials: Array) -> Array:
        """Words with a capital, and others that may be names. The network sees no more than these."""
        chosen: Array = rows >= self._least_row.take(initials, mode="clip")
        return chosen.nonzero()[0]


class Tagger:
    def __init__(self, path: Path) -> None:
        with np.load(path, allow_pickle=False) as weights:
            self.lexicon = Lexicon(weights)
            self._words, self._traits = weights["words"], weights["traits"].astype(np.int16)
            self._layers = [(weights[f"weight{i}"], weights[f"bias{i}"]) for i in range(3)]

    def are_common(self, accented: bytes, starts: Array, ends: Array) -> Array:
        """Whether each of these words is usually written in lower case."""
        common: Array = self.lexicon.rows(features(accented, starts, ends).keys) < self.lexicon.common
        return common

    def odds(self, accented: bytes, starts: Array, ends: Array) -> tuple[Array, Array]:
        """The words that may be part of a person's name, by index, and the log-odds that each is."""
        if len(starts) <= BLOCK:
            return self._odds(features(accented, starts, ends))
        indices, odds = [], []
        for first in range(0, len(starts), BLOCK):
            low, high = max(0, first - REACH - 1), min(len(starts), first + BLOCK + REACH)
            offset = starts[low] - 8
            block = accented[offset : ends[high - 1] + 8]
            found, scores = self._odds(features(block, starts[low:high] - offset, ends[low:high] - offset))
            inside = (found >= first - low) & (found < first + BLOCK - low)
            indices.append(found[inside] + low)
            odds.append(scores[inside])
        return np.concatenate(indices), np.concatenate(odds)

    def _odds(self, words: Features) -> tuple[Array, Array]:
        rows = self.lexicon.rows(words.keys)
        found = self.lexicon.candidates(rows, words.initials)
        first, last, shape, before = self._traits.take(words.traits, 0)
        vectors = (first + last + shape + before + self._words.take(rows, 0)).astype(np.float32)
        signal = vectors.take(found[:, None] + WINDOW, 0, mode="clip")
        signal = signal.reshape(len(found), len(self._layers[0][0]))
        for weight, bias in self._layers[:-1]:
            signal = signal @ weight
            signal += bias
            np.maximum(signal, 0, out=signal)
        weight, bias = self._layers[-1]
        return found, (signal @ weight + bias)[:, 0]


@cache
def tagger() -> Tagger:
    return Tagger(WEIGHTS)
