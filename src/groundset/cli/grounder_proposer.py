"""Lets a grounder pre-fill annotation tasks."""

import hashlib

import msgspec

from groundset.annotation.proposers import Proposal, Sample
from groundset.errors import GroundsetError, Rejection
from groundset.images import decode_image
from groundset.training.grounding.grounder import Grounder


class GrounderProposer:
    def __init__(self, grounder: Grounder, name: str) -> None:
        self._grounder = grounder
        # A model that was trained again in the same folder is another proposer.
        edition = hashlib.sha256(msgspec.json.encode((grounder.card, grounder.threshold))).hexdigest()[:8]
        self.name = f"grounder {name} {edition}"

    def propose(self, sample: Sample) -> list[Proposal]:
        try:
            image = decode_image(sample.image.bytes or b"")
        except Rejection as rejection:
            raise GroundsetError(f"The image of sample {sample.sample_id}: {rejection}") from None
        answers = self._grounder.ground(image, [query.text for query in sample.queries])
        return [Proposal(tuple(answer.boxes), answer.confidence) for answer in answers]
