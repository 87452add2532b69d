"""Recall@k as J-CRe3 defines it: the share of true boxes that are among their phrase's best k."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec import Struct

from groundset.boxes import area, iou
from groundset.training.dialogue.evaluation.truth import AnnotatedDialogue
from groundset.training.dialogue.records import FrameAnswer
from groundset.training.grounding.objective import MATCH_IOU

RANKS = (1, 5, 10)
SIZES = ("under 0.005", "0.005 to 0.05", "over 0.05")  # shares of the frame


class Case(Struct, frozen=True):
    """One true box of one phrase in one frame."""

    dialogue: str
    size: str
    part_of_speech: str
    rank: int | None  # of the first box that matches it, from 1


class Recall(Struct, frozen=True):
    cases: int
    at: dict[int, float]


class Breakdown(Struct, frozen=True):
    overall: Recall
    by_size: dict[str, Recall]
    by_part_of_speech: dict[str, Recall]


def cases_of(dialogue: AnnotatedDialogue, answer: FrameAnswer, size: tuple[int, int]) -> Iterator[Case]:
    """The window comes from the truth, so a phrase that the answer lacks is a miss."""
    number = bisect_right(dialogue.utterances, answer.time, key=lambda utterance: utterance.start) - 1
    truths = dialogue.boxes.get(answer.time, {})
    for reference in dialogue.references[number] if number >= 0 else ():
        phrase = reference.among(answer.phrases) if answer.utterance == number else None
        for truth in (truths[instance] for instance in reference.instances if instance in truths):
            ranked = enumerate(phrase.boxes if phrase else (), 1)
            rank = next((place for place, box in ranked if iou(box, truth) >= MATCH_IOU), None)
            share = area(truth) / size[0] / size[1]
            yield Case(
                dialogue.name, SIZES[(share >= 0.005) + (share > 0.05)], reference.part_of_speech, rank
            )


def recall(cases: Sequence[Case]) -> Recall:
    hits = {k: sum(case.rank is not None and case.rank <= k for case in cases) for k in RANKS}
    return Recall(len(cases), {k: count / len(cases) for k, count in hits.items()} if cases else {})


def break_down(cases: Sequence[Case]) -> Breakdown:
    sizes = {size: [case for case in cases if case.size == size] for size in SIZES}
    parts = sorted({case.part_of_speech for case in cases})
    return Breakdown(
        recall(cases),
        {size: recall(group) for size, group in sizes.items() if group},
        {part: recall([case for case in cases if case.part_of_speech == part]) for part in parts},
    )
