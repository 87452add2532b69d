"""How a model does on each query of some samples, whatever the threshold."""

from collections.abc import Sequence

from msgspec import Struct
from tqdm import tqdm

from groundset.annotated import AnnotatedQuery, AnnotatedSample
from groundset.boxes import iou
from groundset.training.grounding.answers import Ranking, rank
from groundset.training.grounding.model import GroundingModel
from groundset.training.grounding.objective import MATCH_IOU


class Outcome(Struct, frozen=True):
    sample: AnnotatedSample
    query: AnnotatedQuery
    presence: float
    hit: bool  # whether the best box matches any true one

    def is_right(self, threshold: float) -> bool:
        return self.presence <= threshold if self.query.absent else self.hit and self.presence > threshold


def outcomes(model: GroundingModel, samples: Sequence[AnnotatedSample]) -> list[Outcome]:
    samples = [sample for sample in samples if sample.queries]
    model.prepare(samples)
    return [
        Outcome(sample, query, ranking.presence, _is_hit(ranking, query))
        for sample in tqdm(samples, "Grounding", unit="image", disable=None, leave=False)
        for query, ranking in zip(sample.queries, rank_sample(model, sample), strict=True)
    ]


def rank_sample(model: GroundingModel, sample: AnnotatedSample) -> list[Ranking]:
    phrases = [query.text for query in sample.queries]
    return rank(model, model.see_sample(sample), phrases, (sample.width, sample.height))


def _is_hit(ranking: Ranking, query: AnnotatedQuery) -> bool:
    return any(iou(best, truth) >= MATCH_IOU for best in ranking.boxes[:1] for truth in query.boxes)
