"""What recall needs from an embedding model, wherever it runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import simsimd
from numpy.typing import NDArray

Vectors = NDArray[np.int8]
Scores = NDArray[np.float32]

MAX_CHARS = 2000
"""Only the start of a longer text is embedded. Its terms cover all of it."""

_UNRELATED = (
    "The invoice is due at the end of the month.",
    "My sister adopted a grey kitten.",
    "How far is Jupiter from the sun?",
    "We lost the match on penalties.",
    "This soup needs more salt.",
    "Can you fix the bug in my parser?",
    "The train to the coast was cancelled.",
    "I have been learning to play the violin.",
)


class EmbeddingError(Exception):
    """The model gave no vectors this time. The text is safe to log."""


class Embedder(ABC):
    name: str
    """Stored with each vector. Vectors are compared only under the same name."""
    _baseline: float | None = None

    async def embed(self, texts: Sequence[str], *, urgent: bool) -> Vectors:
        """One row for each text. An urgent call, which a person waits for, never queues behind the others."""
        if self._baseline is None:
            probes = _quantized(await self._embed(_UNRELATED, urgent))
            pairs = [cosines(probes[n + 1 :], probe) for n, probe in enumerate(probes[:-1])]
            self._baseline = min(float(np.concatenate(pairs).mean()), 0.95)
        clean = [text[:MAX_CHARS].encode(errors="replace").decode().strip() or "." for text in texts]
        return _quantized(await self._embed(clean, urgent))

    def closeness(self, vectors: Vectors, to: Vectors) -> Scores:
        """0 for unrelated texts and 1 for the same, so that a threshold holds for any model.

        Raw cosines do not: unrelated texts are near 0 in some models and above 0.7 in others.
        """
        baseline = self._baseline or 0.0
        return (cosines(vectors, to) - baseline) / (1 - baseline)

    @abstractmethod
    async def _embed(self, texts: Sequence[str], urgent: bool) -> Scores: ...

    @abstractmethod
    async def close(self) -> None: ...


def cosines(vectors: Vectors, to: Vectors) -> Scores:
    distances = simsimd.cdist(to[None], vectors, metric="cosine", out_dtype="float32")
    return 1 - np.asarray(distances, dtype=np.float32).ravel()


def _quantized(vectors: Scores) -> Vectors:
    """A cosine ignores length, so each vector is stretched to use the whole range of a byte."""
    peaks = np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-9)
    quantized: Vectors = np.rint(vectors * (127 / peaks)).astype(np.int8)
    return quantized
