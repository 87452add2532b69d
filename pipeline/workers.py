"""The models, threads and connections that one process scores with."""

import hashlib
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2

from groundset.errors import GroundsetError, Rejection
from groundset.filters.cascade import Cascade
from groundset.filters.engine.choice import choose_engine
from groundset.filters.queries.extractor import QueryExtractor
from groundset.images import decode_image, read_image_file
from groundset.pipeline.downloading.downloader import Downloader
from groundset.pipeline.job import Job
from groundset.pipeline.rows import Failure, Row


class Workers:
    def __init__(self, job: Job) -> None:
        engine = choose_engine(job.engine)
        cv2.setNumThreads(0)  # there is already an image on every core
        self.count = engine.workers
        self._job = job
        self._cascade = Cascade(job.gates, job.similarities, job.models, engine)
        self._extractor = QueryExtractor(job.gates, job.models)
        self._downloader = Downloader(job.folder.work / "downloads", job.downloading)
        self._threads = ThreadPoolExecutor(engine.workers, "score")
        # Beam shares this object between threads, so no one of them knows when it is done with.
        weakref.finalize(self, self._downloader.close)

    def find_queries(self, rows: list[Row]) -> None:
        posts = [(row, (row.post.text, row.post.language)) for row in rows if row.post]
        texts = list(dict.fromkeys(text for _, text in posts))
        readings = dict(zip(texts, self._extractor.read(texts), strict=True))
        for row, text in posts:
            row.queries = readings[text].queries
            if row.queries is None:
                row.failure = Failure("unsupported_language", readings[text].explain())

    def download(self, url: str) -> Future[Path]:
        return self._downloader.fetch(url)

    def score(self, row: Row, download: Future[Path] | None) -> Future[None]:
        """Fills in the row's scores, or its failure, on another thread."""
        return self._threads.submit(self._score, row, download)

    def _score(self, row: Row, download: Future[Path] | None) -> None:
        try:
            if download:
                row.file = str(download.result())
            assert row.file
            data = read_image_file(Path(row.file))
            row.scores = {"image_sha256": hashlib.sha256(data).hexdigest()}
            self._job.placeholders.check(row.scores["image_sha256"])
            sensitive = row.post.sensitive if row.post else None
            row.scores |= self._cascade.judge({}, lambda: decode_image(data), sensitive).scores
        except GroundsetError:
            raise
        except Rejection as rejection:
            row.failure = Failure.of(rejection)
        except Exception as error:  # such as running out of memory: one image must not end the run
            row.failure = Failure("scoring_failed", f"{type(error).__name__}: {error}", may_pass=True)
