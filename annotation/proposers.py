"""Proposers pre-fill tasks with answers, which annotators accept or correct."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from groundset.annotated import StoredImage
from groundset.categories import named_category
from groundset.records import Box, Detection, Query


class Sample(Struct, frozen=True):
    """The columns of a curated sample that pushing uses."""

    sample_id: str
    post_id: str
    image_index: int | None
    text: str
    queries: tuple[Query, ...]
    image: StoredImage
    width: int
    height: int
    detections: tuple[Detection, ...] | None
    query_scores: tuple[float, ...] | None = None  # if the run ranked the queries


class Proposal(Struct, frozen=True):
    boxes: tuple[Box, ...]  # none proposes "not in the image"
    confidence: float


class Proposer(Protocol):
    name: str

    def propose(self, sample: Sample) -> Sequence[Proposal | None]:
        """One entry for each of the sample's queries. None leaves that query to the annotator."""


class DetectionProposer:
    """Proposes the run's stored detections for queries that name their category.

    It never proposes an absence: the detector misses too much for that.
    """

    name = "detections"

    def propose(self, sample: Sample) -> list[Proposal | None]:
        return [_from_detections(query, sample.detections or ()) for query in sample.queries]


def _from_detections(query: Query, detections: Sequence[Detection]) -> Proposal | None:
    category, several = named_category(query.text) or (None, False)
    matching = [detection for detection in detections if detection.label == category]
    chosen = matching if several else matching[:1]
    return Proposal(tuple(found.box for found in chosen), chosen[-1].confidence) if chosen else None
