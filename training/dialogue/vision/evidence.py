"""How well a text has suited each track so far, and where on the track its box is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from groundset.training.dialogue.options import DialogueOptions
from groundset.training.dialogue.vision.camera import moved
from groundset.training.dialogue.vision.tracking import Tracks
from groundset.training.dialogue.vision.views import Sighting, areas, distinct

NO_TRACK = -1
_POWER = 1.5  # the mean is of this power of the odds, so a clear view counts for more than a poor one
_DOUBT = 1.0  # frames' worth of a low score that a mean starts from, so that one lucky frame counts less
_JITTER = 0.04  # of the frame's longer side: a box that moves less than this has not moved at all
_IN_VIEW = 0.5


class Ranked(NamedTuple):
    boxes: np.ndarray
    logits: np.ndarray
    tracks: np.ndarray

    @classmethod
    def untracked(cls, sighting: Sighting) -> "Ranked":
        return cls(sighting.boxes, sighting.logits, np.full(len(sighting.boxes), NO_TRACK))


class Step(NamedTuple):
    """What a frame changed, whatever the text."""

    time: float
    size: tuple[int, int]
    motion: np.ndarray
    tracks: Tracks


@dataclass
class _Record:
    box: np.ndarray
    logit: float
    weight: float  # of the frames behind `logit`
    trust: float = 0  # of the frames behind `box`


class Evidence:
    def __init__(self, options: DialogueOptions) -> None:
        self._options = options
        self._records: dict[int, _Record] = {}
        self._loose: list[_Record] = []  # the latest frame's boxes that are on no track
        self.time = -np.inf  # of the latest frame

    def add(self, step: Step, sighting: Sighting) -> None:
        self._age(step)
        self._loose = []
        if not len(sighting.boxes):
            return
        tracks, low, ranked = step.tracks, sighting.logits[-1], set()
        for box, logit, row in zip(*sighting[:2], tracks.rows_of(sighting.boxes), strict=True):
            record = _Record(box, low, _DOUBT)
            if row < 0 or tracks.ids[row] in ranked:
                self._loose.append(record)
            else:
                ranked.add(tracks.ids[row])
                record = self._records.setdefault(tracks.ids[row], record)
            self._observe(record, box, logit, step.size)
        for track, box in zip(tracks.ids[tracks.found], tracks.boxes[tracks.found], strict=True):
            if track in self._records and track not in ranked:  # it scored less than the last that was ranked
                self._observe(self._records[track], box, low, step.size)

    def ranked(self, size: tuple[int, int]) -> Ranked:
        """The latest frame's boxes, with those of the tracks that it missed."""
        records = [*self._records.values(), *self._loose]
        whole = np.reshape([record.box for record in records], (-1, 4))
        tracks = np.array([*self._records, *[NO_TRACK] * len(self._loose)], int)
        every = Ranked(whole.clip(0, size * 2), np.array([record.logit for record in records]), tracks)
        shown = np.flatnonzero(areas(every.boxes) > _IN_VIEW * areas(whole))
        order = shown[distinct(every.boxes[shown], every.logits[shown])]
        return Ranked(*(column[order] for column in every))

    def _age(self, step: Step) -> None:
        live = set(step.tracks.ids.tolist())
        self._records = {track: record for track, record in self._records.items() if track in live}
        halvings, self.time = (step.time - self.time) / self._options.half_life, step.time
        boxes = moved(np.reshape([record.box for record in self._records.values()], (-1, 4)), step.motion)
        for record, box in zip(self._records.values(), boxes, strict=True):
            record.box = box
            record.weight *= 0.5**halvings
            record.trust *= 0.5**halvings
            if self._options.pooling == "decaying-max":
                record.logit -= halvings * np.log(2)

    def _observe(self, record: _Record, box: np.ndarray, logit: float, size: tuple[int, int]) -> None:
        """The boxes of a thing that stays put are averaged, which steadies those of small things."""
        still = np.abs(box - record.box).max() < _JITTER * max(size)
        trust = np.exp(logit)
        record.trust = record.trust * still + trust
        record.box = record.box + (box - record.box) * trust / record.trust
        self._pool(record, logit)

    def _pool(self, record: _Record, logit: float) -> None:
        if self._options.pooling == "mean":
            total = record.weight * np.exp(_POWER * record.logit) + np.exp(_POWER * logit)
            record.weight += 1
            record.logit = np.log(total / record.weight) / _POWER
        else:
            record.logit = max(record.logit, logit)
