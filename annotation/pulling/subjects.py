"""What a task is about: one of our samples, or the image of a project that groundset did not make."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec
from msgspec.structs import asdict

from groundset.annotated import AnnotatedSample, StoredImage
from groundset.annotation import task_data
from groundset.annotation.pulling.tasks import Task
from groundset.annotation.runs import Run, image_name
from groundset.annotation.task_data import PushedQuery, PushedSample
from groundset.errors import GroundsetError, Rejection
from groundset.images import decode_image, storable_image

_UNPUSHED_COLUMNS = (
    "image",
    "image_sha256",
    "detections",
    "alt_text",
    "language",
    "created_at",
    "source_url",
    "sensitive",
)


@dataclass(frozen=True)
class Subject:
    sample: AnnotatedSample  # with no queries yet
    asked: dict[str, PushedQuery] | None  # None where each label that was used is itself a query


def pushed_sample(task: Task) -> PushedSample | None:
    try:
        return msgspec.convert(task.data.get(task_data.FIELD), PushedSample | None)
    except msgspec.ValidationError as error:
        raise GroundsetError(f"Task {task.id} was edited, or pushed by a later release: {error}") from None


def sample_id_of(task: Task) -> str:
    if pushed := pushed_sample(task):
        return pushed.sample_id
    return hashlib.sha256(f"{task.project}/{_image_reference(task)}".encode()).hexdigest()[:24]


def subject_of(task: Task, run: Run | None, images: Path | None, known: dict[str, Any] | None) -> Subject:
    """`known` is the sample's row in the run, or else in the dataset, if either has it."""
    pushed = pushed_sample(task)
    sample = _own_sample(task, pushed, None if known else run) if pushed else _foreign_sample(task, images)
    if known:
        columns = _UNPUSHED_COLUMNS if pushed else ("image", "width", "height")
        sample = msgspec.convert(asdict(sample) | {name: known[name] for name in columns}, AnnotatedSample)
    return Subject(sample, pushed.queries if pushed else None)


def _own_sample(task: Task, pushed: PushedSample, run: Run | None) -> AnnotatedSample:
    kept = run.images / image_name(pushed.post_id, pushed.sample_id, pushed.suffix) if run else None
    return AnnotatedSample(
        sample_id=pushed.sample_id,
        source="posts",
        post_id=pushed.post_id,
        image_index=pushed.image_index,
        text=task.data.get("text"),
        queries=(),
        image=StoredImage(
            kept.read_bytes() if kept and kept.is_file() else None, pushed.sample_id + pushed.suffix
        ),
        width=pushed.width,
        height=pushed.height,
        task=task.identity,
        proposer=pushed.proposer,
    )


def _foreign_sample(task: Task, images: Path | None) -> AnnotatedSample:
    sample_id, url = sample_id_of(task), urlsplit(_image_reference(task))
    name = PurePosixPath(parse_qs(url.query).get("d", [unquote(url.path)])[0]).name
    if images and (images / name).is_file():
        try:
            data, suffix = storable_image((images / name).read_bytes())
        except Rejection as rejection:
            raise GroundsetError(f"{images / name}, the image of task {task.id}: {rejection}") from None
        image, (width, height) = StoredImage(data, sample_id + suffix), decode_image(data).size
    else:
        image, (width, height) = StoredImage(None, name), _reported_size(task)
    return AnnotatedSample(
        sample_id=sample_id,
        source="label-studio",
        queries=(),
        image=image,
        width=width,
        height=height,
        task=task.identity,
    )


def _image_reference(task: Task) -> str:
    match task.data.get("image", list(task.data.values())):
        case str(reference) | [str(reference)]:
            return reference
    raise GroundsetError(f'Task {task.id} has no single image under "image" in its data.')


def _reported_size(task: Task) -> tuple[int, int]:
    """The upright size, which the annotator's browser measured."""
    for annotation in task.annotations:
        for region in annotation.result:
            if region.original_width and region.original_height:
                return region.original_width, region.original_height
    return 0, 0  # no box can be placed, and each is listed as empty
