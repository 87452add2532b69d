"""From a model's scores to ranked boxes, and from those to an answer."""

from collections.abc import Sequence

import numpy as np
import torch
from msgspec import Struct
from scipy.special import expit
from torchvision.ops import box_area, nms

from groundset.boxes import containment
from groundset.records import Box
from groundset.training.grounding.model import NO_REGION, GroundingModel
from groundset.training.grounding.plurals import is_plural

CANDIDATES = 20
_PHRASES_AT_ONCE = 32
_SAME_THING = 0.5  # IoU
_RIVAL = 0.3  # of the best score, which a further box of a plural must reach
_NESTED = 0.7  # as a box around a whole group is with a member's


class Ranking(Struct, frozen=True):
    """A phrase's distinct boxes, best first, before any is refused."""

    phrase: str
    boxes: list[Box]
    scores: list[float]
    presence: float  # the best region's logit less the pseudo region's


class Answer(Struct, frozen=True):
    phrase: str
    boxes: list[Box]  # best first, and empty when refused
    scores: list[float]
    confidence: float  # from 0 to 1: how clear the decision and the choice of box were


@torch.no_grad()
def rank(
    model: GroundingModel, seen: np.ndarray, phrases: Sequence[str], size: tuple[int, int]
) -> list[Ranking]:
    rankings = []
    for start in range(0, len(phrases), _PHRASES_AT_ONCE):
        batch = phrases[start : start + _PHRASES_AT_ONCE]
        scores = (tensor.float().cpu() for tensor in model([seen], [batch])[:3])
        for phrase, boxes, logits, absent in zip(batch, *scores, strict=True):
            order = nms(boxes, logits, _SAME_THING)
            order = order[box_area(boxes[order]) > 0][:CANDIDATES]
            pixels = list(map(tuple, (boxes[order] * torch.tensor(size * 2)).tolist()))
            presence = float(logits[order[0]] - absent) if len(order) else NO_REGION
            rankings.append(Ranking(phrase, pixels, logits[order].sigmoid().tolist(), presence))
    return rankings


def answer(ranking: Ranking, threshold: float) -> Answer:
    clarity = float(expit(abs(ranking.presence - threshold)))
    if ranking.presence <= threshold or not ranking.boxes:
        return Answer(ranking.phrase, [], [], clarity)
    boxes, scores = ranking.boxes[:1], ranking.scores[:1]
    if is_plural(ranking.phrase):
        for box, score in zip(ranking.boxes[1:], ranking.scores[1:], strict=True):
            if score >= _RIVAL * scores[0] and all(containment(box, other) <= _NESTED for other in boxes):
                boxes.append(box)
                scores.append(score)
    return Answer(ranking.phrase, boxes, scores, clarity * sum(scores) / (sum(ranking.scores) or 1))
