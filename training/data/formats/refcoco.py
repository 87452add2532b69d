"""Expressions that point into an instances file: RefCOCO's pickle, gRefCOCO's JSON, and `refs.jsonl`."""

from typing import Any

from msgspec import Struct

from groundset.annotated import AnnotatedSample
from groundset.training.data.formats.building import Xywh, from_xywh, imported_query, imported_sample
from groundset.training.data.formats.instances import Instances
from groundset.training.data.formats.parsing import typed

_NO_TARGET = -1


class _Sentence(Struct):
    sent: str
    raw: str | None = None


class _Ref(Struct):
    image_id: int
    split: str
    ann_id: int | list[int]
    sentences: list[_Sentence]


class _Line(Struct):
    image_id: int
    dataset: str
    split: str
    sentence: str
    bbox_xywh: Xywh
    category: str | None = None


def ref_sample(where: str, record: Any, source: str, instances: Instances) -> AnnotatedSample:
    ref = typed(record, _Ref, where)
    image = instances.image(ref.image_id, where)
    box_ids = ref.ann_id if isinstance(ref.ann_id, list) else [ref.ann_id]
    targets = [instances.instance(box_id, image, where) for box_id in box_ids if box_id != _NO_TARGET]
    labels = {target.label for target in targets} - {"object"}  # our exports have that one category
    category = labels.pop() if len(labels) == 1 else None
    queries = [
        imported_query(text, (target.box for target in targets), category=category)
        for sentence in ref.sentences
        # Other work reads `sent`, which is cleaned. In our exports that would lose the case.
        if (text := (image.sample_id and sentence.raw) or sentence.sent or sentence.raw)
    ]
    return imported_sample(
        where,
        "posts" if image.sample_id else source,
        ref.split,
        image.file_name,
        (image.width, image.height),
        queries,
        sample_id=image.sample_id,
        text=image.text,
        post_id=image.post_id,
    )


def line_sample(where: str, record: Any, instances: Instances) -> AnnotatedSample:
    line = typed(record, _Line, where)
    image = instances.image(line.image_id, where)
    query = imported_query(line.sentence, [from_xywh(line.bbox_xywh)], category=line.category)
    return imported_sample(
        where, line.dataset, line.split, image.file_name, (image.width, image.height), [query]
    )
