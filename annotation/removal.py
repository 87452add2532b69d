"""Removes posts from everything that the annotation loop made of a run."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from groundset.annotated import AnnotatedSample, read_annotated, shard_paths, write_annotated
from groundset.annotation import task_data
from groundset.annotation.connection import Studio, connect
from groundset.annotation.exports.export import prune_exports
from groundset.annotation.options import StudioOptions
from groundset.annotation.project import find_project
from groundset.annotation.pulling.pull import STAGING
from groundset.annotation.pulling.report import forget_problems
from groundset.annotation.pushing.tickets import Ticket
from groundset.annotation.runs import Run, exclusive, post_key_of_image
from groundset.feature_files import forget_features
from groundset.mixes import prune_mixes
from groundset.removals import is_among, post_key, record_removed, removed_keys
from groundset.splits import SplitLedger


@dataclass
class RemovedFromDisk:
    samples: int = 0
    images: int = 0
    exports: list[Path] = field(default_factory=list)
    mixes: list[Path] = field(default_factory=list)
    missing_datasets: list[Path] = field(default_factory=list)


def remove_from_disk(run: Path, post_ids: set[str]) -> RemovedFromDisk:
    """Purges the pushed images, the datasets that the run was pulled into, and their exports and mixes."""
    source, removed = Run(run), RemovedFromDisk()
    with exclusive(source.state):
        keys = set(map(post_key, post_ids))
        with source.editing_links() as links:
            if keys - removed_keys(source.state):
                links.unpurged = sorted({server for server, _ in links.projects})
        record_removed(source.state, keys)
        for folder in (source.images, *map(Path, links.image_folders)):
            for image in folder.glob("*"):
                if post_key_of_image(image.name) in keys:
                    image.unlink()
                    removed.images += 1
        for dataset in (run / name for name in links.datasets):
            if dataset.is_dir():
                _remove_from_dataset(dataset, keys, removed)
            else:
                removed.missing_datasets.append(dataset)
    return removed


def remove_from_server(run: Path, options: StudioOptions) -> int:
    """Deletes the tasks and uploads of all the run's removed posts, and returns the number of tasks."""
    source = Run(run)
    with connect(options) as studio, exclusive(source.state):
        titles = {title for server, title in source.links().projects if server == studio.name}
        titles.update([options.studio_project] if options.studio_project else [])
        deleted = sum(_remove_from_project(studio, title, removed_keys(source.state)) for title in titles)
        with source.editing_links() as links:
            links.unpurged = [server for server in links.unpurged if server != studio.name]
    return deleted


def _remove_from_dataset(dataset: Path, keys: set[str], removed: RemovedFromDisk) -> None:
    def others() -> Iterator[AnnotatedSample]:
        for sample in read_annotated(dataset):
            if is_among(sample.post_id, keys):
                forget_features(sample.image.bytes or b"")
                removed.samples += 1
            else:
                yield sample

    with exclusive(dataset):
        record_removed(dataset, keys)
        shutil.rmtree(dataset / STAGING, ignore_errors=True)  # what a killed pull left
        for partial in dataset.glob(".*.partial"):
            partial.unlink()
        if shard_paths(dataset):
            write_annotated(dataset, others())
        SplitLedger(dataset).forget(keys)
        forget_problems(dataset, keys)
        removed.exports += prune_exports(dataset, keys)
        removed.mixes += prune_mixes(dataset, keys)


def _remove_from_project(studio: Studio, title: str, keys: set[str]) -> int:
    project = find_project(studio, title)
    if project is None:
        return 0
    Ticket(project).give_back()  # an import still on its way would bring the posts back
    listed = ((task["id"], task["data"].get(task_data.FIELD)) for task in project.tasks())
    doomed = [task_id for task_id, pushed in listed if pushed and post_key(pushed["post_id"]) in keys]
    project.delete_tasks(doomed)
    if store := find_project(studio, project.image_store_title):
        store.delete_uploads(
            [upload.id for upload in store.uploads() if post_key_of_image(upload.name) in keys]
        )
    return len(doomed)
