"""The places that a model file can come from."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Protocol

from groundset.files import file_sha256
from groundset.store.transfer import SourceFailed, download


class Source(Protocol):
    def fetch(self, scratch: Path, folder: Path) -> Path:
        """Brings the file or folder into `scratch` and returns its path. `folder` is the model folder."""

    def advice(self, target: Path, folder: Path, sha256: str | None) -> str:
        """How to do by hand what `fetch` does."""


@dataclass(frozen=True)
class Download:
    url: str
    token_variable: str | None = None

    def fetch(self, scratch: Path, folder: Path) -> Path:
        return download(self.url, scratch, os.environ.get(self.token_variable or "", "").strip())

    def advice(self, target: Path, folder: Path, sha256: str | None) -> str:
        return f"Download {self.url}{_hash_note(sha256)} and save it as {target}."


@dataclass(frozen=True)
class ZipMember:
    """A file or folder inside an archive. A copy of the archive in the model folder saves the download."""

    url: str
    member: str
    archive_sha256: str | None = None

    def fetch(self, scratch: Path, folder: Path) -> Path:
        archive = folder / PurePosixPath(self.url).name
        if not archive.is_file():
            archive = download(self.url, scratch)
        if self.archive_sha256 and (found := file_sha256(archive)) != self.archive_sha256:
            raise SourceFailed(f"{archive.name} has SHA-256 {found}")
        try:
            with zipfile.ZipFile(archive) as opened:
                wanted = [
                    name for name in opened.namelist() if PurePosixPath(name).is_relative_to(self.member)
                ]
                opened.extractall(scratch / "unpacked", wanted)
        except zipfile.BadZipFile as error:
            raise SourceFailed(f"{archive.name}: {error}") from None
        return scratch / "unpacked" / self.member

    def advice(self, target: Path, folder: Path, sha256: str | None) -> str:
        if self.archive_sha256:
            return f"Download {self.url}{_hash_note(self.archive_sha256)} and put it in {folder}."
        return f"Download {self.url} and save its {self.member}{_hash_note(sha256)} as {target}."


@dataclass(frozen=True)
class CondaPackage:
    spec: str
    member: str

    def fetch(self, scratch: Path, folder: Path) -> Path:
        client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if client is None:
            raise SourceFailed("no conda client is on PATH")
        prefix = scratch / "conda"
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
        done = subprocess.run(
            [client, "create", *options, "--prefix", prefix, self.spec], capture_output=True, text=True
        )
        if done.returncode:
            raise SourceFailed(
                f"{Path(client).name} could not install {self.spec}: {done.stderr.strip()[-300:]}"
            )
        installed = next(prefix.glob(f"**/{self.member}"), None)
        if installed is None:
            raise SourceFailed(f"{self.spec} holds no {self.member}")
        # Conda's files are hard-linked and group-writable, which NLTK refuses, so make plain copies.
        return Path(shutil.copytree(installed, scratch / "copy", copy_function=shutil.copyfile))

    def advice(self, target: Path, folder: Path, sha256: str | None) -> str:
        return f"Or put micromamba, mamba or conda on PATH, to take {self.spec} from conda-forge."


def _hash_note(sha256: str | None) -> str:
    return f" (SHA-256 {sha256})" if sha256 else ""
