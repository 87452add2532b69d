"""Pairs frames with a transcript, in whichever forms they come."""

from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from groundset.errors import GroundsetError
from groundset.training.dialogue.reading.frames import open_frames, read_frames
from groundset.training.dialogue.reading.jcre3 import INFO, frame_files, knp_utterances
from groundset.training.dialogue.reading.transcripts import read_transcript
from groundset.training.dialogue.records import Utterance


def read_recording(
    source: Path, transcript: Path, fps: float
) -> tuple[list[Utterance], Iterator[tuple[float, Image.Image]]]:
    listed = (source / INFO).is_file() and (source / "images").is_dir()
    frames = open_frames(frame_files(source)) if listed else read_frames(source, fps)
    if transcript.suffix.lower() != ".knp":
        return read_transcript(transcript), frames
    for folder in (source, source.parent, transcript.parent):
        if (folder / INFO).is_file():
            return knp_utterances(transcript, folder / INFO), frames
    raise GroundsetError(f"{transcript} has no times. They come from an {INFO} beside it or beside {source}.")
