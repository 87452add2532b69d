"""Utterances from SRT, WebVTT or JSON, in order of time."""

import html
import re
from pathlib import Path
from typing import Annotated

import msgspec
import pysubs2
from msgspec.structs import replace

from groundset.errors import GroundsetError
from groundset.text_files import read_json, read_text
from groundset.training.dialogue.records import Utterance

_VOICE = re.compile(r"<v(?:\.\S+)? ([^>]+)>")
_MARKUP = re.compile(
    r"<rt>.*?</rt>|</?(?:[biusvc]|font|lang|ruby)(?:[ .][^>]*)?>|<[\d:.]+>|\{\\[^}]*\}", re.I
)


class _Line(msgspec.Struct):
    start: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    text: str
    speaker: str | int | None = None


class _Document(msgspec.Struct):
    utterances: list[_Line] = []
    segments: list[_Line] = []  # as Whisper writes
    scenario_id: str | None = None  # marks J-CRe3's info.json, which counts milliseconds


def read_transcript(path: Path) -> list[Utterance]:
    suffix = path.suffix.lower()
    if suffix not in (".srt", ".vtt", ".json"):
        raise GroundsetError(f"A transcript ends in .srt, .vtt, .json or .knp, unlike {path}.")
    utterances = _from_json(path) if suffix == ".json" else _from_subtitles(path, suffix[1:])
    if not utterances:
        raise GroundsetError(f"{path} holds no utterance.")
    tidied = (replace(one, text=" ".join(one.text.split())) for one in utterances)
    return sorted(tidied, key=lambda utterance: utterance.start)


def _from_json(path: Path) -> list[Utterance]:
    document: list[_Line] | _Document = read_json(path, list[_Line] | _Document)  # type: ignore[arg-type]
    if isinstance(document, list):
        document = _Document(document)
    per_second = 1000 if document.scenario_id else 1
    return [
        Utterance(line.start / per_second, line.text, None if line.speaker is None else str(line.speaker))
        for line in document.utterances or document.segments
    ]


def _from_subtitles(path: Path, kind: str) -> list[Utterance]:
    text = read_text(path)
    stamp = pysubs2.formats.get_format_class(kind).TIMESTAMP  # type: ignore[attr-defined]
    for number, line in enumerate(text.split("\n"), 1):
        # The library would take such a line for more of the cue before it.
        if re.match(r"\s*\d[\d:.,]*\s*-+>", line) and len(stamp.findall(line)) != 2:
            raise GroundsetError(f"{path}, line {number}: {line!r} is not a cue's start and end.")
    utterances = []
    for cue in pysubs2.SSAFile.from_string(text, kind, keep_html_tags=True):
        words = re.split(r"\\N\s*\\N", cue.text)[0]  # a comment or the next cue's name may follow
        voice = _VOICE.search(words)
        words = html.unescape(_MARKUP.sub("", words)).replace("\\N", " ").strip()
        if words:
            utterances.append(Utterance(cue.start / 1000, words, voice[1] if voice else None))
    return utterances
