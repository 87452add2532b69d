"""Turns an image's name into a URL, or into a path that stays inside the folder of images."""

# ruff: noqa: PTH114, PTH118 (making a `Path` for each image would double the reading time)

import os
import re
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from groundset.errors import Rejection
from groundset.images import check_image_size
from groundset.pipeline.sources.drafts import storable, tidy
from groundset.records import PostImage

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+(?=://)|data(?=:)", re.IGNORECASE)


class ImageLocator:
    """Locates the images that one input file names."""

    def __init__(self, file: Path, image_root: str | None) -> None:
        root = Path(image_root).expanduser() if image_root else file.parent
        # A linked file has two folders: where it appears, and where it is.
        behind_link = [file.resolve().parent] if file.is_symlink() else []
        allowed = [root, *behind_link, *_hugging_face_stores(root)]
        self._allowed = tuple(_with_separator(folder.resolve()) for folder in allowed)
        starts = (_with_separator(folder.resolve()) for folder in [root, file.parent, *behind_link])
        self._starts = list(dict.fromkeys(starts))
        self._real_folder = lru_cache(maxsize=1024)(lambda folder: _with_separator(os.path.realpath(folder)))

    def __call__(self, image: PostImage) -> PostImage:
        name, alt_text = storable(image.name), tidy(image.alt_text)
        try:
            if image.refusal:
                raise Rejection(*image.refusal)
            if image.data is not None:
                check_image_size(len(image.data))
                return PostImage(name, data=image.data, alt_text=alt_text)
            scheme = match[0].lower() if (match := _SCHEME.match(name)) else None
            if scheme in ("http", "https"):
                return PostImage(name, url=name, alt_text=alt_text)
            if scheme not in (None, "file"):
                raise Rejection("bad_image_name", f"an image is a path or an http(s) URL, not {scheme}:")
            path = self._confined(unquote(name[len("file://") :]) if scheme else name.replace("\\", "/"))
            return PostImage(name, path=path, alt_text=alt_text)
        except Rejection as rejection:
            return PostImage(name, refusal=(rejection.reason, storable(rejection.detail)), alt_text=alt_text)

    def _confined(self, name: str) -> str:
        try:
            os.fsencode(name)
            if "\0" in name or len(name) > 4096:
                raise ValueError("it is too long or holds a NUL")
            paths = [self._real_path(os.path.join(start, name)) for start in self._starts]
        except (ValueError, RecursionError) as error:
            raise Rejection("bad_image_name", f"{name[:80]!r} cannot be a path: {error}") from None
        inside = [path for path in paths if path.startswith(self._allowed)]
        if len(paths) > 1 and (existing := next(filter(os.path.exists, inside), None)):
            return existing
        if paths[0] not in inside:
            detail = f"{name} leads out of {self._allowed[0]}; give the images' folder as --image-root"
            raise Rejection("unsafe_path", detail)
        return paths[0]

    def _real_path(self, path: str) -> str:
        """As `os.path.realpath`, but each folder is resolved once: it would be most of the reading time."""
        folder, leaf = os.path.split(path)
        path = self._real_folder(folder) + leaf
        return os.path.realpath(path) if leaf in ("", ".", "..") or os.path.islink(path) else path


def _hugging_face_stores(folder: Path) -> list[Path]:
    """In the Hugging Face cache, every file of a snapshot is a link into one of these."""
    for parent in folder.resolve().parents:
        if parent.name == "snapshots" and parent.parent.name.startswith("datasets--"):
            return [parent.parent / "blobs", parent.parent.parent / "blobs"]
    return []


def _with_separator(folder: Path | str) -> str:
    return str(folder).rstrip(os.sep) + os.sep
