"""From the candidates' scores to probabilities and a ranking."""

import numpy as np

from nextpick.models.jit import entry
from nextpick.models.predictor import Ranking


@entry
def softmax(scores: np.ndarray) -> np.ndarray:
    if not len(scores):
        return scores
    odds = np.exp(scores - scores.max())
    probabilities: np.ndarray = odds / odds.sum()
    return probabilities


@entry
def _best(
    candidates: np.ndarray, scores: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="mergesort")[:limit]
    return candidates[order], scores[order], softmax(scores)[order]


def likeliest(candidates: np.ndarray, scores: np.ndarray, limit: int) -> Ranking:
    """`scores` are log odds, one for each candidate. Ties keep the candidates' order."""
    slots, scores, probabilities = _best(candidates, scores, limit)
    return Ranking(slots.tolist(), scores.tolist(), probabilities.tolist())
