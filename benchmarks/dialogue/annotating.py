"""The synthetic clips, as the annotated dialogues that J-CRe3's reader also gives."""

from benchmarks.dialogue.synthetic.clip import Clip, Mark
from groundset.training.dialogue.evaluation.truth import AnnotatedDialogue, Reference
from groundset.training.dialogue.records import Utterance


def annotated(clip: Clip) -> AnnotatedDialogue:
    """The engine gets only the lines' text, and finds the phrases itself."""
    return AnnotatedDialogue(
        clip.scene,
        [Utterance(line.second, line.text) for line in clip.lines],
        [list(map(_reference, line.marks)) for line in clip.lines],
        dict(enumerate(clip.boxes)),
        lambda: ((second, clip.frame(second)) for second in range(len(clip.boxes))),
    )


def _reference(mark: Mark) -> Reference:
    kind = "demonstrative" if mark.demonstrative else "common noun"
    return Reference(mark.start, kind, (mark.instance,), frozenset([mark.instance]))
