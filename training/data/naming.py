"""What the names of files say about pictures, datasets and splits."""

import re
from pathlib import Path

_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})(?:_\d+)?")
_FLICKR_NAME = re.compile(r"(\d+)(?:_[0-9a-f]{10})?")
_SOURCE = re.compile(r"grefcoco|refcoco(?:\+|[-_]?plus|p(?![a-z])|g(?![a-z]))?")
_SPLIT = re.compile(r"(?<![a-z])(train|validation|val|dev|test[-_]?[ab]|test)(?![a-z])")


def coco_id(file_name: str) -> str | None:
    """COCO's 2014 and 2017 releases name a picture differently, but give it the same number."""
    match = _COCO_NAME.fullmatch(Path(file_name).stem)
    return match and f"coco/{int(match[1])}"


def flickr_id(file_name: str) -> str | None:
    """Flickr8k adds Flickr's secret to the photo's number, and Flickr30k does not."""
    match = _FLICKR_NAME.fullmatch(Path(file_name).stem)
    return match and f"flickr/{match[1]}"


def named_source(path: Path) -> str:
    """The member of the RefCOCO family that the nearest part of the path names, or else the folder's name."""
    for part in reversed(path.absolute().parts):
        if match := _SOURCE.search(part.lower()):
            return re.sub(r"[-_]?p(lus)?$", "+", match[0])
    return path.resolve().parent.name


def named_split(path: Path) -> str | None:
    """The split that the file's name or its folder's gives."""
    for name in (path.stem, path.absolute().parent.name):
        if splits := _SPLIT.findall(name.lower()):
            return re.sub(r"[-_]?([ab])$", lambda letter: letter[1].upper(), splits[-1])
    return None
