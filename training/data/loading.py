"""Reads datasets of any known form into annotated samples. docs/training-data.md lists the forms."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from groundset.annotated import AnnotatedSample, shard_paths
from groundset.errors import GroundsetError
from groundset.training.data.formats.flickr import read_flickr
from groundset.training.data.formats.instances import Instances
from groundset.training.data.formats.parsing import json_lines
from groundset.training.data.formats.refcoco import line_sample
from groundset.training.data.formats.shards import read_shard
from groundset.training.data.locating import ImageFinder
from groundset.training.data.options import DataOptions
from groundset.training.data.pictures import image_key, open_image

__all__ = ["DataOptions", "image_key", "load_datasets", "open_image"]


def load_datasets(paths: Sequence[str], options: DataOptions) -> list[AnnotatedSample]:
    finder = ImageFinder(options.images)
    samples: list[AnnotatedSample] = []
    for path in map(Path, paths):
        if shards := shard_paths(path):
            samples += (sample for shard in shards for sample in read_shard(shard))
            continue
        if (path / "refs.jsonl").exists():
            instances = Instances(path / "instances.json")
            joined: dict[str, AnnotatedSample] = {}
            for where, record in json_lines(path / "refs.jsonl"):
                sample = line_sample(where, record, instances)
                earlier = joined.get(sample.sample_id)
                joined[sample.sample_id] = replace(
                    sample, queries=(earlier.queries if earlier else ()) + sample.queries
                )
            read = [instances.described(sample) for sample in joined.values()]
        else:
            read = list(read_flickr(path / "annotations.tar.gz", options.images))
        for sample in read:
            if not (located := finder.located(sample, path)):
                raise GroundsetError(
                    f"{path}: {sample.image.path} was not found. Name its folder with --images."
                )
            samples.append(located)
    return samples
