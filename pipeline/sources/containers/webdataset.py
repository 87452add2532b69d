"""WebDataset shards: tar files in which neighbours such as 12.jpg, 12.txt and 12.json make one sample."""

import tarfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePosixPath
from typing import IO, Any

from groundset.errors import Rejection
from groundset.images import check_image_size
from groundset.pipeline.sources.containers.json_text import parse_json
from groundset.pipeline.sources.containers.streams import Entry, Row, check_size, check_text
from groundset.pipeline.sources.drafts import IMAGE_NAME
from groundset.records import PostImage


def read_webdataset(stream: IO[bytes], encoding: str) -> Iterator[Entry]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for number, (key, members) in enumerate(groupby(_files(archive), _key), 1):
            try:
                yield number, _sample(archive, key, members, encoding)
            except Rejection as rejection:
                yield number, rejection
        # tarfile ends quietly at a header that is cut short or corrupt.
        stream.seek(archive.offset)
        if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the archive has no end marker")


def _files(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]  # or it remembers every header
        if member.isfile() and not PurePosixPath(member.name).name.startswith("."):
            yield member


def _key(member: tarfile.TarInfo) -> str:
    path = PurePosixPath(member.name)
    return str(path.parent / path.name.partition(".")[0])


def _sample(archive: tarfile.TarFile, key: str, members: Iterable[tarfile.TarInfo], encoding: str) -> Row:
    fields: dict[str, Any] = {"key": key}
    caption, images = {}, []
    for member in members:
        if IMAGE_NAME.search(member.name):
            images.append(_image(archive, member))
        elif member.name.lower().endswith((".txt", ".json")):
            check_size(member.size)
            text = _content(archive, member).decode(encoding, "surrogateescape").removeprefix("\ufeff")
            check_text(text)
            if member.name.lower().endswith(".txt"):
                caption = {"text": text}
            elif isinstance(metadata := parse_json(text), Rejection):
                raise metadata
            elif isinstance(metadata, dict):
                fields |= metadata
    return Row(fields | caption, image=None, images=images)


def _image(archive: tarfile.TarFile, member: tarfile.TarInfo) -> PostImage:
    try:
        check_image_size(member.size)
    except Rejection as rejection:
        return PostImage(member.name, refusal=(rejection.reason, rejection.detail))
    return PostImage(member.name, data=_content(archive, member))


def _content(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    file = archive.extractfile(member)
    return file.read() if file else b""
