"""Follows all of a grounder's boxes from frame to frame, even before anything is said of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from groundset.training.dialogue.vision.appearance import colour_histograms
from groundset.training.dialogue.vision.bot_sort import SparseBotSort
from groundset.training.dialogue.vision.library import detections
from groundset.training.dialogue.vision.views import SAME_THING, Frame, Sighting, distinct, overlaps

_FOLLOWED = 5  # of each phrase's best boxes, besides the proposals


class Tracks(NamedTuple):
    """Every live track, in one frame."""

    ids: np.ndarray
    boxes: np.ndarray  # as found; where a track was not found, as expected
    found: np.ndarray

    def rows_of(self, boxes: np.ndarray) -> np.ndarray:
        """For each box, the row of the track that it is on, or -1."""
        shared = overlaps(boxes, self.boxes) * self.found
        return np.c_[np.full(len(boxes), SAME_THING - 1e-6), shared].argmax(1) - 1


class Tracker(Protocol):
    def update(self, frame: Frame, motion: np.ndarray, sightings: Sequence[Sighting]) -> Tracks: ...


class BotSortTracker:
    def __init__(self) -> None:
        self._sort = SparseBotSort()
        self._time: float | None = None

    def update(self, frame: Frame, motion: np.ndarray, sightings: Sequence[Sighting]) -> Tracks:
        sort, pixels, boxes = self._sort, np.asarray(frame.image), _regions(frame, sightings)
        sort.expect(0 if self._time is None else frame.time - self._time, motion)
        self._time = frame.time
        looks = colour_histograms(pixels, boxes) if len(boxes) else None
        sort.update(detections(boxes, frame.image.size), pixels, looks)
        # It needs only this frame's ended tracks, but would keep a thousand.
        sort.removed_stracks = sort.removed_stracks_frame  # type: ignore[attr-defined]
        found, lost = sort.tracked_stracks, sort.lost_stracks
        for track in found:
            track.is_activated = True  # the library would drop any that the very next frame misses
        places = [*(boxes[track.idx] for track in found), *(track.xyxy for track in lost)]
        ids = np.array([track.track_id for track in (*found, *lost)], int)
        return Tracks(ids, np.reshape(places, (-1, 4)), np.arange(len(ids)) < len(found))


def _regions(frame: Frame, sightings: Sequence[Sighting]) -> np.ndarray:
    proposed = frame.view().proposals()
    named = np.concatenate([np.zeros((0, 4)), *(one.boxes[:_FOLLOWED] for one in sightings)])
    named = named[distinct(named, -np.arange(len(named)))]
    return np.concatenate([named, proposed[overlaps(proposed, named).max(1, initial=0) < SAME_THING]])
