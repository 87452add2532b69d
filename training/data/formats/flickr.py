"""Flickr30k Entities: five captions a photo, whose phrases are linked to boxes through chains."""

import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from groundset.annotated import AnnotatedSample
from groundset.errors import GroundsetError
from groundset.records import Box, Detection
from groundset.text_files import decoded, read_text
from groundset.training.data.formats.building import imported_query, imported_sample
from groundset.training.data.naming import flickr_id, home_folder

SOURCE = "flickr30k_entities"

_MEMBER = re.compile(r"(?:^|/)(Sentences/\d+\.txt|Annotations/\d+\.xml)$")
_PHRASE = re.compile(r"\[/EN#(?P<chain>\d+)/(?P<type>[^/ ]+)\S* (?P<words>[^\]]+)\]")
SPLIT_LISTS = (
    {split: f"{split}.txt" for split in ("train", "val", "test")},
    {split: f"Flickr_8k.{split}Images.txt" for split in ("train", "dev", "test")},
)


def read_flickr(path: Path, image_folders: tuple[str, ...]) -> Iterator[AnnotatedSample]:
    """Reads the photos that the split lists name. `path` is a folder or an archive."""
    files = dict(_files(path))
    photos = sorted({Path(name).stem for name in files})
    if not photos:
        raise GroundsetError(f"{path} holds no Sentences and Annotations of Flickr30k Entities.")
    splits = _splits(path, image_folders)
    for photo in photos:
        if split := splits.get(f"flickr/{photo}"):
            where = f"{path}, photo {photo}"
            try:
                sentences, boxes = files[f"Sentences/{photo}.txt"], files[f"Annotations/{photo}.xml"]
            except KeyError as error:
                raise GroundsetError(f"{where}: {error.args[0]} is missing.") from None
            yield _sample(where, photo, split, decoded(sentences, where), boxes)


def _sample(where: str, photo: str, split: str, sentences: str, annotations: bytes) -> AnnotatedSample:
    size, chains = _chains(annotations, where)
    text, position, queries, labels = "", 0, [], {}
    for phrase in _PHRASE.finditer(sentences):
        text += sentences[position : phrase.start()]
        start, position = len(text), phrase.end()
        text += phrase["words"]
        # A phrase with no box is a scene or was skipped. That does not make it absent.
        if boxes := chains.get(phrase["chain"]):
            queries.append(
                imported_query(phrase["words"], boxes, start=start, end=len(text), category=phrase["type"])
            )
            labels.update(dict.fromkeys(boxes, phrase["type"]))
    return imported_sample(
        where,
        SOURCE,
        split,
        f"{photo}.jpg",
        size,
        queries,
        image_id=f"flickr/{photo}",
        text=(text + sentences[position:]).rstrip(),
        detections=tuple(Detection(label, 1.0, box) for box, label in labels.items()),
    )


def _chains(annotations: bytes, where: str) -> tuple[tuple[int, int], dict[str, list[Box]]]:
    chains: dict[str, list[Box]] = defaultdict(list)
    try:
        root = ElementTree.fromstring(annotations)
        width, height = (int(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
        for thing in root.iterfind("object"):
            if (box := thing.find("bndbox")) is not None:
                x1, y1, x2, y2 = (float(box.findtext(name, "")) for name in ("xmin", "ymin", "xmax", "ymax"))
                for chain in thing.iterfind("name"):
                    chains[chain.text or ""].append((x1 - 1, y1 - 1, x2, y2))  # its pixels count from 1
    except (ElementTree.ParseError, ValueError) as error:
        raise GroundsetError(f"{where}: its XML is damaged, or lacks a size or a corner: {error}") from None
    return (width, height), chains


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        if path.is_dir():
            for file in path.glob("*/*"):
                if member := _MEMBER.search(file.as_posix()):
                    yield member[1], file.read_bytes()
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    if member := _MEMBER.search(name):
                        yield member[1], archive.read(name)
        else:
            with tarfile.open(path) as tar:
                for entry in tar:
                    if (
                        entry.isfile()
                        and (member := _MEMBER.search(entry.name))
                        and (data := tar.extractfile(entry))
                    ):
                        yield member[1], data.read()
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise GroundsetError(f"{path} cannot be read as an archive: {error}") from None


def _splits(path: Path, image_folders: tuple[str, ...]) -> dict[str | None, str]:
    home = home_folder(path)
    near_images = (base for name in image_folders for base in (Path(name), Path(name).absolute().parent))
    for folder in (home, home.parent, *near_images, home.parent / "flickr8k", home.parent / "Flickr8k_text"):
        for lists in SPLIT_LISTS:
            if all((folder / name).is_file() for name in lists.values()):
                # Train comes first, so a photo that is listed twice stays out of it.
                return {
                    flickr_id(photo): split
                    for split, name in lists.items()
                    for photo in read_text(folder / name).split()
                }
    choices = " or ".join(", ".join(lists.values()) for lists in SPLIT_LISTS)
    raise GroundsetError(f"{path} has no split lists. Put {choices} in {home}.")
