"""The tagger's network, with its gradients. A word's vector is learnt from what the lexicon knows of it."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from passavant_policies.detect.tagger import TRAIT_BITS, WINDOW
from training.lexicon import FLAGS

WIDTH = 16  # of a word's vector
HIDDEN = (64, 16)
ENCODER = 128


def _summed(indices: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
    """Add up the values that share an index. `indices` may hold several for each value."""
    columns = np.tile(np.arange(len(values)), indices.size // len(values))
    return (
        csr_array((np.ones(indices.size, np.float32), (indices.ravel(), columns)), (rows, len(values)))
        @ values
    )


class Dense:
    """Layers with ReLU between them, trained by AdamW."""

    def __init__(self, sizes: tuple[int, ...], random: np.random.Generator) -> None:
        self.weights = [
            (random.standard_normal((a, b)) / np.sqrt(a)).astype(np.float32) for a, b in pairwise(sizes)
        ]
        self.biases = [np.zeros(size, np.float32) for size in sizes[1:]]
        self._moments = {id(p): (np.zeros_like(p), np.zeros_like(p)) for p in self.weights + self.biases}

    def forward(self, signal: np.ndarray) -> np.ndarray:
        self._inputs = []
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            signal = np.maximum(signal, 0) if layer else signal
            self._inputs.append(signal)
            signal = signal @ weight + bias
        return signal

    def backward(self, gradient: np.ndarray, rate: float) -> np.ndarray:
        for layer in reversed(range(len(self.weights))):
            signal, weight = self._inputs[layer], self.weights[layer]
            below = gradient @ weight.T
            self._step(weight, signal.T @ gradient, rate)
            self._step(self.biases[layer], gradient.sum(0), rate)
            gradient = below * (signal > 0) if layer else below
        return gradient

    def _step(self, parameter: np.ndarray, gradient: np.ndarray, rate: float) -> None:
        mean, square = self._moments[id(parameter)]
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient + 1e-12 - square)
        parameter -= rate * (mean / np.sqrt(square) + 0.05 * parameter)


class Table:
    """Vectors looked up by index, trained by AdaGrad."""

    def __init__(self, rows: int) -> None:
        self.vectors = np.zeros((rows, WIDTH), np.float32)
        self._squares = np.ones(rows, np.float32)

    def backward(self, indices: np.ndarray, gradient: np.ndarray, rate: float) -> None:
        rows, inverse = np.unique(indices, return_inverse=True)
        summed = _summed(inverse, gradient, len(rows))
        self._squares[rows] += (summed * summed).mean(1)
        self.vectors[rows] -= 60 * rate * summed / np.sqrt(self._squares[rows])[:, None]


class Network:
    def __init__(self, facts: np.ndarray, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.facts = facts
        self.encoder = Dense((facts.shape[1], ENCODER, WIDTH), self.random)
        self.head = Dense((len(WINDOW) * WIDTH, *HIDDEN, 1), self.random)
        self.own = Table(len(facts))  # what a word's facts don't say
        self.traits = Table(1 << TRAIT_BITS)

    def _kept(self, shape: tuple[int, ...], share: float) -> np.ndarray:
        return (self.random.random(shape, np.float32) < share).astype(np.float32)

    def learn(
        self, rows: np.ndarray, traits: np.ndarray, found: np.ndarray, truth: np.ndarray, rate: float
    ) -> float:
        distinct, inverse = np.unique(rows, return_inverse=True)
        facts = self.facts[distinct]
        # Generated names come from the lists, but real ones often don't.
        facts[:, -FLAGS:] *= self._kept((len(facts), 1), 0.6)
        own_kept = self._kept((len(facts), 1), 0.6)
        words = self.encoder.forward(facts) + self.own.vectors[distinct] * own_kept
        kept = self._kept((len(rows), WIDTH), 0.92) / 0.92
        vectors = (words[inverse] + self.traits.vectors[traits].sum(0)) * kept
        windows = np.clip(found[:, None] + WINDOW, 0, len(rows) - 1)
        odds = self.head.forward(vectors[windows].reshape(len(found), -1))[:, 0]
        error = 1 / (1 + np.exp(-np.clip(odds, -20, 20))) - truth
        gradient = self.head.backward(error[:, None], rate).reshape(-1, WIDTH)
        gradient = _summed(windows.ravel(), gradient, len(rows)) * kept
        self.traits.backward(traits, gradient, rate)
        gradient = _summed(inverse, gradient, len(distinct))
        self.own.backward(distinct, gradient * own_kept, rate)
        self.encoder.backward(gradient, rate)
        return float(np.abs(error).mean())

    def export(self) -> dict[str, np.ndarray]:
        """The words' vectors worked out once, in eight bits."""
        words = self.encoder.forward(self.facts) + self.own.vectors
        step = np.quantile(np.abs(words), 0.9999) / 127
        tables = {"words": words, "traits": self.traits.vectors}
        weights = [self.head.weights[0] * np.float32(step), *self.head.weights[1:]]
        return {
            **{
                name: np.clip(np.rint(table / step), -127, 127).astype(np.int8)
                for name, table in tables.items()
            },
            **{f"weight{layer}": weight for layer, weight in enumerate(weights)},
            **{f"bias{layer}": bias for layer, bias in enumerate(self.head.biases)},
        }
