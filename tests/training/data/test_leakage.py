from hypothesis import given
from hypothesis import strategies as st

from groundset.annotated import write_annotated
from groundset.training.data.leakage import training_samples
from tests.annotation.builders import picture
from tests.training.data.builders import DOG, load, mdetr, query, sample, write_json

SPLITS = st.sampled_from(["train", "val", "testA", "withheld"])


@given(st.sets(st.tuples(st.integers(0, 5), SPLITS, st.sampled_from(["refcoco", "refcocog"]))))
def test_exactly_the_pictures_of_no_other_split_are_kept(rows):
    samples = [sample(number, split=split, source=source) for number, split, source in rows]
    kept = {(one.image_id, one.split, one.source) for one in training_samples(samples)}
    held_out = {number for number, split, _ in rows if split != "train"}
    assert kept == {(f"coco/{number}", *rest) for number, *rest in rows if number not in held_out}


def test_a_split_that_was_not_asked_for_is_still_held_out(refcoco):
    train = write_json(refcoco / "finetune_refcoco+_train.json", mdetr(1, "a dog", (18, DOG)))
    assert len(training_samples(load(train))) == 1
    write_json(refcoco / "finetune_refcoco+_val.json", mdetr(1, "the dog", (18, DOG)))
    assert training_samples(load(train)) == []


def test_a_resized_copy_in_another_dataset_is_found(tmp_path):
    dog = query("a dog", (0, 0, 9, 9))
    write_annotated(tmp_path / "a", [sample(number, dog, public=None) for number in (1, 2)])
    write_annotated(tmp_path / "b", [sample(3, dog, split="test", image=picture(1, (300, 200)))])
    assert [one.sample_id for one in training_samples(load(tmp_path / "a", tmp_path / "b"))] == [
        "refcoco-train-2"
    ]


def test_the_real_overlap_of_refcoco_and_refcocog_is_dropped(real_refcoco):
    assert sum(one.split == "train" for one in real_refcoco) - len(training_samples(real_refcoco)) == 116
