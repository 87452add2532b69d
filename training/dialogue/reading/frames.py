"""Timed frames from a video or a folder, one at a time."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
from PIL import Image

from groundset.errors import GroundsetError
from groundset.training.grounding.inputs import upright_rgb

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".avif", ".heic", ".bmp", ".tif", ".tiff", ".gif"}


def read_frames(source: Path, fps: float) -> Iterator[tuple[float, Image.Image]]:
    if source.is_file():
        return _video_frames(source, fps)
    if not source.is_dir():
        raise GroundsetError(f"There is no video or folder {source}.")
    files = [path for path in source.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] != "."]
    if not files:
        raise GroundsetError(f"{source} holds no images.")
    return open_frames((index / fps, path) for index, path in enumerate(sorted(files, key=_natural_order)))


def open_frames(files: Iterable[tuple[float, Path]]) -> Iterator[tuple[float, Image.Image]]:
    return ((time, upright_rgb(path)) for time, path in files)


def _natural_order(path: Path) -> list[int | str]:
    """2.png comes before 10.png."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]


def _video_frames(path: Path, fps: float) -> Iterator[tuple[float, Image.Image]]:
    """The first frame of each 1 / `fps` seconds, upright."""
    first, taken = None, -1
    try:
        # A playlist could otherwise name addresses for FFmpeg to fetch.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise GroundsetError(f"{path} has no video.")
            stream = container.streams.video[0]
            for index, frame in enumerate(container.decode(stream)):
                clock = index / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                if first is None:  # subtitles count from the file's start, which may be its sound's
                    first = min(clock, (container.start_time or 0) / av.time_base)
                time = round(clock - first, 6)
                if (tick := math.floor(time * fps + 1e-4)) > taken:
                    taken = tick
                    yield time, frame.to_image().rotate(frame.rotation, expand=True)
    except av.FFmpegError as error:
        raise GroundsetError(f"{path} cannot be read as a video: {error.strerror}.") from None
    if first is None:
        raise GroundsetError(f"{path} has no frames.")
