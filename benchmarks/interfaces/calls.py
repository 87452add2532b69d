"""The public Python calls as whole programs: `python -m benchmarks.interfaces.calls NAME ARGUMENT...`."""

import json
import sys
import tempfile
from pathlib import Path

import groundset


def queries(posts: str) -> None:
    for text, _ in _read(posts):
        groundset.extract_queries(text)


def download(url: str, count: str) -> None:
    from groundset.pipeline.downloading.downloader import Downloader
    from groundset.pipeline.downloading.options import DownloadOptions

    options = DownloadOptions(allow_private_hosts=True)
    with tempfile.TemporaryDirectory() as folder, Downloader(Path(folder), options) as downloader:
        for future in [downloader.fetch(f"{url}?{number}") for number in range(int(count))]:
            future.result()


def copy(dataset: str, target: str) -> None:
    from groundset.annotated import read_annotated, write_annotated

    write_annotated(Path(target), read_annotated(Path(dataset)))


def ground(model: str, posts: str) -> None:
    grounder = groundset.Grounder.load(model)
    for text, image in _read(posts):
        grounder.ground(image, [text, "a dog", "my weekend"])


def dialogue(posts: str) -> None:
    stream = groundset.DialogueGrounder(groundset.Grounder.load("zero-shot"))
    for second, (text, image) in enumerate(_read(posts)):
        stream.hear(text, second)
        stream.watch(image, second)


def caption(model: str, posts: str) -> None:
    from groundset.training.captioning.captioner import Captioner

    captioner = Captioner.load(model)
    for _, image in _read(posts):
        captioner.caption(image)


def loss(captions: str) -> None:
    import torch

    from groundset.training.attention.loss import IcaLoss

    logits = torch.randn(int(captions), 15, 14, 14, requires_grad=True)
    IcaLoss()(logits, torch.rand(logits.shape) < 0.2, torch.rand(logits.shape[:2]) < 0.15).backward()


def _read(posts: str) -> list[tuple[str, Path]]:
    records = map(json.loads, Path(posts).read_text().splitlines())
    return [(post["text"], Path(posts).parent / post["image"]) for post in records]


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
