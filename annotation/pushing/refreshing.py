"""Gives the tasks that nobody has begun the proposals of another proposer."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace
from tqdm import tqdm

from groundset.annotation import task_data
from groundset.annotation.project import Project
from groundset.annotation.proposers import Proposer, Sample
from groundset.annotation.pushing.tasks import MODEL_VERSION, build_task
from groundset.annotation.task_data import PushedSample
from groundset.records import Query

PROGRESS_FIELDS = ("total_annotations", "draft_exists")


def is_outdated(task: Mapping[str, Any], proposer: Proposer) -> bool:
    return not _is_begun(task) and task["data"][task_data.FIELD]["proposer"] != proposer.name


def refresh(project: Project, tasks: Mapping[str, int], rows: Iterable[dict], proposer: Proposer) -> int:
    """`tasks` has the id of each outdated task, by its sample's. Returns how many were refreshed."""
    refresher = _Refresher(project, proposer)
    samples = (msgspec.convert(row, Sample) for row in rows if row["sample_id"] in tasks)
    return sum(
        refresher.refresh(tasks[sample.sample_id], sample)
        for sample in tqdm(samples, "Proposing", len(tasks), unit=" tasks", disable=None)
    )


class _Refresher:
    def __init__(self, project: Project, proposer: Proposer) -> None:
        self._project, self._proposer = project, proposer
        self._shows_predictions = False

    def refresh(self, task_id: int, sample: Sample) -> bool:
        project, request = self._project, self._project.studio.request
        task = project.task(task_id, *PROGRESS_FIELDS)  # only now, as annotators go on working meanwhile
        if task is None or _is_begun(task):
            return False
        pushed = msgspec.convert(task["data"][task_data.FIELD], PushedSample)
        # The labels keep their meaning, in case someone has the task open.
        asked = (pushed.queries[task_data.label(row)] for row in range(len(pushed.queries)))
        queries = tuple(Query(query.text, query.start or 0, query.end or 0) for query in asked)
        fresh = build_task(replace(sample, queries=queries), pushed.suffix, self._proposer, reorder=False)
        project.apply("delete_tasks_predictions", [task_id])
        for prediction in fresh["predictions"]:
            request("POST", "predictions/", body=prediction | {"task": task_id})
            self._show_predictions()
        # Last, since it names the proposer, and so marks the task as done.
        data = task["data"] | {task_data.FIELD: fresh["data"][task_data.FIELD]}
        request("PATCH", f"tasks/{task_id}/", body={"data": data})
        return True

    def _show_predictions(self) -> None:
        """The server takes this only once there is a prediction."""
        if not self._shows_predictions:
            self._project.studio.sdk.projects.update(self._project.id, model_version=MODEL_VERSION)
            self._shows_predictions = True


def _is_begun(task: Mapping[str, Any]) -> bool:
    return any(task[field] for field in PROGRESS_FIELDS)
