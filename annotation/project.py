"""A project on the server: finding it, and listing and deleting its tasks and uploads."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from groundset.annotation.connection import LOCAL, Studio
from groundset.annotation.runs import Run
from groundset.errors import GroundsetError

_PAGE = 1000


@dataclass(frozen=True)
class Project:
    studio: Studio
    id: int

    @property
    def url(self) -> str:
        return f"{self.studio.url}/projects/{self.id}/data"

    def tasks(self, *fields: str) -> Iterator[dict[str, Any]]:
        """Pages by id, since numbered pages skip tasks when earlier ones are deleted meanwhile."""
        last_id = 0
        while True:
            page = self._page("greater", last_id, fields)
            yield from page["tasks"]
            if len(page["tasks"]) >= page["total"]:
                return
            last_id = page["tasks"][-1]["id"]

    def task(self, task_id: int, *fields: str) -> dict[str, Any] | None:
        return next(iter(self._page("equal", task_id, fields)["tasks"]), None)

    def _page(self, operator: str, task_id: int, fields: Sequence[str]) -> dict[str, Any]:
        condition = {"filter": "filter:tasks:id", "operator": operator, "type": "Number", "value": task_id}
        query = {"filters": {"conjunction": "and", "items": [condition]}, "ordering": ["tasks:id"]}
        parameters = {
            "project": self.id,
            "query": json.dumps(query),
            "page_size": _PAGE,
            "include": ",".join(["id", "data", *fields]),
            "resolve_uri": False,
            **({"fields": "all"} if fields else {}),
        }
        return self.studio.request("GET", "tasks/", params=parameters)

    def delete_tasks(self, ids: Sequence[int]) -> None:
        self.apply("delete_tasks", ids)

    def apply(self, action: str, task_ids: Sequence[int]) -> None:
        """One of the Data Manager's actions."""
        for start in range(0, len(task_ids), _PAGE):
            selection = {"selectedItems": {"all": False, "included": task_ids[start : start + _PAGE]}}
            self.studio.request(
                "POST", "dm/actions", params={"id": action, "project": self.id}, body=selection
            )

    def upload(self, files: Mapping[str, bytes]) -> list[int]:
        """Stores files without making tasks of them."""
        parts = {name: (name, data) for name, data in files.items()}
        reply = self.studio.request(
            "POST", f"projects/{self.id}/import", params={"commit_to_project": False}, files=parts
        )
        if "file_upload_ids" not in reply:
            raise GroundsetError(
                f"{self.studio.url} imports in the background. Only Community Edition works."
            )
        return reply["file_upload_ids"]

    def uploads(self, ids: Sequence[int] | None = None) -> list["Upload"]:
        """The files that the token's user has stored, or those of them that have the given ids."""
        which = {"all": True} if ids is None else {"ids": json.dumps(ids)}
        listed = self.studio.request("GET", f"projects/{self.id}/file-uploads", params=which)
        return [Upload(entry["id"], entry["file"]) for entry in listed]

    def delete_uploads(self, ids: Sequence[int]) -> None:
        if ids:
            self.studio.request("DELETE", f"projects/{self.id}/file-uploads", body={"file_upload_ids": ids})

    @property
    def image_store_title(self) -> str:
        """Images cannot be uploaded to a project with several data fields, so they go to a second one."""
        return f"Images of project {self.id} (do not label)"


@dataclass(frozen=True)
class Upload:
    id: int
    path: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2].partition("-")[2]  # the server adds a random prefix


def find_project(studio: Studio, title: str) -> Project | None:
    """Titles are not unique. The oldest stays the answer even if a repeated request makes another."""
    found = studio.request(
        "GET", "projects/", params={"title": title, "include": "id,title", "page_size": 100}
    )
    ids = [project["id"] for project in found["results"] if project["title"] == title]
    return Project(studio, min(ids)) if ids else None


def ensure_project(studio: Studio, title: str, **settings: Any) -> Project:
    while (project := find_project(studio, title)) is None:
        created = studio.sdk.projects.create(title=title, **settings)
        if created.title != title:
            raise GroundsetError(
                f"Label Studio changed the title {title!r} to {created.title!r}. Use that one."
            )
    return project


def project_title(studio: Studio, run: Run, chosen: str | None) -> str:
    pushed = [title for server, title in run.links().projects if server == studio.name]
    # Many runs are called "run", and must not share a project by accident.
    folder = run.path.resolve()
    default = f"{folder.name[:40]} {hashlib.sha256(bytes(folder)).hexdigest()[:6]}"
    return (chosen or (pushed[-1] if pushed else default)).strip()


def how_to_reach(server: str) -> str:
    return "`groundset studio` running" if server == LOCAL else f"--studio-url {server}"
