"""Inputs of any size, made from Flickr8k's last photographs and their captions. No two share a picture."""

import io
import itertools
import json
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from groundset.annotated import AnnotatedQuery, AnnotatedSample, StoredImage, write_annotated
from tests.annotation.builders import annotation, exported, rectangle, sample, ticks, write_run
from tests.crawling.services import mastodon
from tests.downloading.server import Reply, Server

USUAL, PHONE = (640, 480), (4000, 3000)


class Inputs(AbstractContextManager):
    def __init__(self, data: Path, folder: Path) -> None:
        lines = (data / "flickr8k/Flickr8k.token.txt").read_text().splitlines()
        self._captioned = [
            (data / "flickr8k/images" / line.partition("#")[0], line.partition("\t")[2])
            for line in lines[::-5]
        ]
        self._unused = iter(self._captioned)
        self._numbers = itertools.count()
        self.folder = folder
        self.server = Server({"*": mastodon({"dog": range(20_000, 0, -1)})}).__enter__()
        self.server.routes["/photo.jpg"] = Reply(self._captioned[0][0].read_bytes())

    def __exit__(self, *failure: object) -> None:
        self.server.__exit__()

    def photos(self, count: int, size: tuple[int, int] = USUAL) -> Path:
        """A folder of numbered images, with a file of posts and one of Flickr8k's captions."""
        folder = self.new("photos")
        (folder / "images").mkdir(parents=True)
        posts = []
        for number, (file, caption) in enumerate(islice(self._unused, count)):
            (folder / f"images/{number}.jpg").write_bytes(_enlarged(file, size))
            posts.append({"id": str(number), "text": caption, "image": f"images/{number}.jpg"})
        (folder / "posts.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))
        (folder / "Flickr8k.token.txt").write_text("".join(f"{p['id']}.jpg#0\t{p['text']}\n" for p in posts))
        return folder

    def dataset(self, count: int, split: str) -> Path:
        """Each caption is a query, with the same box, as only the time matters."""
        samples = (
            AnnotatedSample(
                sample_id=file.stem,
                source="posts",
                split=split,
                queries=(
                    AnnotatedQuery(
                        text=caption, boxes=((64, 48, 576, 432),), absent=False, origin="generated"
                    ),
                    AnnotatedQuery(text="my weekend", boxes=(), absent=True, origin="generated"),
                ),
                image=StoredImage(_enlarged(file, USUAL), file.name),
                width=USUAL[0],
                height=USUAL[1],
            )
            for file, caption in islice(self._unused, count)
        )
        write_annotated(folder := self.new("dataset"), samples)
        return folder

    def labelled_run(self, count: int) -> Path:
        """A run, with the export of its labelled tasks in `export.json`. Runs share their pictures."""
        rows = [
            sample(str(number), caption, (caption[:9], caption[-9:]), image=file.read_bytes())
            for number, (file, caption) in enumerate(self._captioned[:count])
        ]
        run, labels = write_run(self.new("run"), rows), annotation(rectangle("q0"), ticks("q1"))
        tasks = [exported(row, labels, id=number) for number, row in enumerate(rows)]
        (run / "export.json").write_text(json.dumps(tasks))
        (run / "decisions").mkdir()
        return run

    def transcript(self, seconds: int) -> Path:
        lines = [{"start": at, "text": text} for at, (_, text) in enumerate(self._captioned[:seconds])][::3]
        (file := self.new("talk").with_suffix(".json")).write_text(json.dumps(lines))
        return file

    def new(self, kind: str) -> Path:
        return self.folder / f"{kind}-{next(self._numbers)}"


def _enlarged(file: Path, size: tuple[int, int]) -> bytes:
    """With a sensor's grain, so that the file is as large, and as slow to decode, as a camera's."""
    with Image.open(file) as photo:
        pixels = np.asarray(photo.convert("RGB").resize(size, Image.Resampling.BICUBIC), np.int16)
    grain = np.random.default_rng(0).integers(-5, 6, (*size[::-1], 1), np.int16)
    encoded = io.BytesIO()
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(encoded, "JPEG", quality=92)
    return encoded.getvalue()
