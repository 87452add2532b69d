import json
import pickle
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from groundset.errors import GroundsetError
from groundset.training.data.loading import image_key, open_image
from tests.annotation.builders import encoded, picture
from tests.training.data.builders import (
    DOG,
    DOG_HALVED,
    PERSON,
    PERSON_HALVED,
    answers,
    coco_image,
    coco_name,
    load,
    mdetr,
    ref,
    write_json,
)


def test_the_original_release_is_scaled_to_its_image_files(refcoco):
    train, test = load(refcoco)
    assert (train.source, train.split, test.split, image_key(test)) == (
        "refcoco+",
        "train",
        "testA",
        "coco/2",
    )
    assert [(query.text, query.category, query.boxes) for query in train.queries] == [
        ("the dog", "dog", (DOG_HALVED,)),
        ("a man", "person", (PERSON_HALVED,)),
    ]
    assert {found.label: found.box for found in test.detections} == {
        "dog": DOG_HALVED,
        "person": PERSON_HALVED,
    }
    assert train.image.bytes is None
    assert open_image(train).size == (train.width, train.height) == (100, 50)


def test_a_pickle_cannot_call_anything(refcoco):
    made = refcoco / "made"
    (refcoco / "refs(unc).p").write_bytes(b"\x80\x02cos\nmkdir\n(V%s\ntR." % bytes(made))
    with pytest.raises(GroundsetError, match=r"asks for os\.mkdir"):
        load(refcoco)
    assert not made.exists()


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (ref(9, "train", 11, "dog"), "image 9 is not in"),
        (ref(1, "train", 21, "dog"), "image 1 has no annotation 21"),
        (ref(1, None, 11, "dog"), "split"),
        (ref(1, "Train", 11, "dog"), "split 'Train'"),
        (ref(1, "train", 11, " "), "empty"),
    ],
)
def test_a_bad_record_is_named(refcoco, record, cause):
    (refcoco / "refs(unc).p").write_bytes(pickle.dumps([ref(1, "train", 11, "dog"), record]))
    with pytest.raises(GroundsetError, match=f"record 2: .*{cause}"):
        load(refcoco)


def test_grefcoco_has_several_targets_or_none(refcoco):
    write_json(refcoco / "grefs(unc).json", [ref(1, "val", [11, 12], "both"), ref(1, "val", [-1], "a cat")])
    assert answers(load(refcoco)) == {("val", "both"): (DOG_HALVED, PERSON_HALVED), ("val", "a cat"): ()}


def test_mdetr_marks_an_absence_with_a_dummy_box(refcoco):
    write_json(refcoco / "m" / "finetune_grefcoco_val.json", mdetr(1, "a cat", (-1, [0, 0, 0, 0])))
    write_json(refcoco / "m" / "finetune_grefcoco_testB.json", mdetr(2, "a dog", (18, DOG)))
    assert answers(load(refcoco / "m")) == {("val", "a cat"): (), ("testB", "a dog"): (DOG_HALVED,)}


def test_a_split_is_never_guessed(refcoco):
    with pytest.raises(GroundsetError, match="which split"):
        load(write_json(refcoco / "latest.json", mdetr(1, "a dog", (18, DOG))))


def test_minigpt4_gets_its_categories_from_the_instances(refcoco):
    row = {
        "img_id": "COCO_train2014_000000000001_3",
        "sents": "pup",
        "bbox": DOG,
        "width": 200,
        "height": 100,
    }
    [sample] = load(write_json(refcoco / "refcocog_val.json", [row]))
    assert (sample.source, sample.split, sample.queries[0].category) == ("refcocog", "val", "dog")
    assert sample.queries[0].boxes == (DOG_HALVED,)


def test_the_same_dataset_in_two_forms_counts_once(refcoco):
    copy = write_json(refcoco / "finetune_refcoco+_train.json", mdetr(1, "the dog", (18, DOG)))
    assert load(refcoco, copy, refcoco) == load(refcoco)


def hub_table(folder, *boxes):
    common = {"file_name": "COCO_train2014_000000000001_2.jpg", "raw_image_info": json.dumps(coco_image(1))}
    rows = [common | {"bbox": box, "sentences": [{"sent": f"thing {n}"}]} for n, box in enumerate(boxes)]
    pq.write_table(pa.Table.from_pylist(rows), folder / "validation-00000-of-00001.parquet")
    return folder / "validation-00000-of-00001.parquet"


@pytest.mark.parametrize("boxes", [(DOG, PERSON), ([20, 10, 80, 50], [120, 20, 190, 80])])
def test_parquet_boxes_show_their_own_format(refcoco, boxes):
    assert list(answers(load(hub_table(refcoco, *boxes))).values()) == [(DOG_HALVED,), (PERSON_HALVED,)]


def test_parquet_boxes_that_could_be_either_are_refused(refcoco):
    table = hub_table(refcoco, DOG)
    with pytest.raises(GroundsetError, match="--box-format"):
        load(table)
    assert load(table, box_format="xywh")[0].queries[0].boxes == (DOG_HALVED,)
    assert load(table, box_format="xyxy")[0].queries[0].boxes == ((10, 5, 30, 20),)


@pytest.mark.parametrize(("box", "cause"), [([0.1, 0.1, 0.5, 0.5], "fractions"), ([9, 9, 900, 20], "row 1")])
def test_parquet_boxes_that_could_be_neither_are_refused(refcoco, box, cause):
    with pytest.raises(GroundsetError, match=cause):
        load(hub_table(refcoco, box), box_format="xyxy")


def test_parquet_may_hold_the_images(tmp_path):
    image = {"bytes": encoded(picture(1, (200, 100))), "path": None}
    rows = [{"file_name": coco_name(1), "image": image, "bbox": PERSON, "answer": ["man", "guy"]}]
    (tmp_path / "RefCOCOplus" / "data").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "RefCOCOplus" / "data" / "testA-00000.parquet")
    [sample] = load(tmp_path / "RefCOCOplus")
    assert (sample.source, sample.image.bytes, open_image(sample).size) == ("refcoco+", None, (200, 100))
    assert answers([sample]) == {("testA", text): ((120, 20, 190, 80),) for text in ("man", "guy")}


def test_images_elsewhere_must_be_named(refcoco, tmp_path):
    elsewhere = shutil.move(tmp_path / "images", tmp_path / "photos")
    with pytest.raises(GroundsetError, match=f"{coco_name(1)}.*--images"):
        load(refcoco)
    assert len(load(refcoco, images=(str(elsewhere),))) == 2
    next(elsewhere.rglob(coco_name(2))).unlink()
    assert len(load(refcoco, images=(str(elsewhere),), skip_missing_images=True)) == 1


def test_two_real_copies_of_refcoco_plus_agree(shared, real_refcoco):
    def described(samples):
        plus = (sample for sample in samples if sample.source == "refcoco+")
        return Counter((s.split, s.image_id, query.text, query.category) for s in plus for query in s.queries)

    copy = load(shared / "data" / "refcoco" / "refcoco_annotations" / "minigpt4")
    assert described(copy) == described(real_refcoco)
    assert described(copy).total() == 1219
