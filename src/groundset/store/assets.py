"""The model folder: what is in it is verified, and what is missing is fetched."""

import hashlib
import importlib.metadata
import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from groundset.errors import GroundsetError
from groundset.files import cache_folder, file_sha256
from groundset.store.sources import Source
from groundset.store.transfer import SourceFailed

log = logging.getLogger(__name__)


class AssetUnavailable(GroundsetError):
    """No source could supply a model."""


def models_folder() -> Path:
    chosen = os.environ.get("GROUNDSET_MODELS")
    return Path(chosen).expanduser().resolve() if chosen else cache_folder() / "models"


def content_sha256(path: Path, patterns: tuple[str, ...] = ("**/*",)) -> str:
    """A file's SHA-256, or one over the names and hashes of a folder's files that match `patterns`."""
    if path.is_file():
        return file_sha256(path)
    names = {
        file.relative_to(path).as_posix() for glob in patterns for file in path.glob(glob) if file.is_file()
    }
    listing = "".join(f"{file_sha256(path / name)}  {name}\n" for name in sorted(names))
    return hashlib.sha256(listing.encode()).hexdigest()


@dataclass(frozen=True)
class Asset:
    """A file or folder of weights."""

    name: str  # its path within the model folder
    sha256: str | None  # None for a model that the user named, whose hash we cannot know
    sources: tuple[Source, ...] = ()
    hashed: tuple[str, ...] = ("**/*",)  # of a folder, the files that matter
    packaged: tuple[str, str] | None = None  # a Python distribution that holds it, and its path there

    def find(self) -> Path | None:
        """Where the asset already is, unverified."""
        places = [models_folder() / self.name]
        if self.packaged:
            distribution, member = self.packaged
            installed = importlib.metadata.distributions(name=distribution)
            places += [Path(str(found.locate_file(member))) for found in installed]
        return next((place for place in places if place.exists()), None)

    def path(self) -> Path:
        """The verified asset, fetched first if need be."""
        found = self.find() or self._fetch()
        if mismatch := self.mismatch(found):
            raise GroundsetError(
                f"{found} is damaged or is another model: it has {mismatch}. Delete it to fetch it anew."
            )
        return found

    def mismatch(self, path: Path) -> str | None:
        if self.sha256 is None or (found := content_sha256(path, self.hashed)) == self.sha256:
            return None
        return f"SHA-256 {found}, not {self.sha256}"

    def _fetch(self) -> Path:
        folder = models_folder()
        target = folder / self.name
        failures = []
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(f".{target.name}.lock")):
                if target.exists():  # another process fetched it while we waited
                    return target
                log.info("Fetching %s", self.name)
                for source in self.sources:
                    try:
                        return self._fetch_from(source, target)
                    except SourceFailed as failure:
                        failures.append(str(failure))
        except OSError as error:
            failures.append(str(error))
        advice = [source.advice(target, folder, self.sha256) for source in self.sources]
        raise AssetUnavailable("\n".join([f"Could not get {self.name} ({'; '.join(failures)}).", *advice]))

    def _fetch_from(self, source: Source, target: Path) -> Path:
        scratch = target.with_name(f".{target.name}.partial")
        shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
        scratch.mkdir()
        try:
            fetched = source.fetch(scratch, models_folder())
            if mismatch := self.mismatch(fetched):
                raise SourceFailed(f"what arrived has {mismatch}")
            return fetched.replace(target)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
