"""A curated run as the annotation loop sees it: its samples, and its `studio` folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from groundset.annotated import shard_rows
from groundset.annotation.documents import Document, load_document, save_document
from groundset.errors import GroundsetError
from groundset.removals import post_key
from groundset.schemas import SAMPLES


class Links(Document):
    """Where the run's posts have gone, so that pulling can find them and removal can follow them."""

    projects: list[tuple[str, str]] = []  # noqa: RUF012 - server and title, the latest last
    image_folders: list[str] = []  # noqa: RUF012
    datasets: list[str] = []  # noqa: RUF012


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def state(self) -> Path:
        return self.path / "studio"

    @property
    def images(self) -> Path:
        """Every image that was pushed. Its labels stay usable if a later curate drops the sample."""
        return self.state / "images"

    @property
    def default_dataset(self) -> Path:
        return self.path / "annotated"

    def require_finished(self) -> None:
        if not (self.path / "summary.json").is_file():
            raise GroundsetError(f"{self.path} is not a finished run of `groundset curate`: no summary.json.")

    def samples(self) -> Iterator[dict[str, Any]]:
        for shard in sorted((self.path / "samples").glob("[!.]*.parquet")):
            yield from shard_rows(shard, SAMPLES)

    def links(self) -> Links:
        return load_document(self.state / "links.json", Links)

    @contextmanager
    def editing_links(self) -> Iterator[Links]:
        links = self.links()
        yield links
        save_document(self.state / "links.json", links)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise GroundsetError(f"Another groundset command is using {folder}. Wait for it to finish.") from None
    with held:
        yield


def image_name(post_id: str, sample_id: str, suffix: str) -> str:
    """Starts with the post's key, so that a post's images can be found wherever they were put."""
    return f"{post_key(post_id)}_{sample_id}{suffix}"


def post_key_of_image(name: str) -> str:
    return name.partition("_")[0]
