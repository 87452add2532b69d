import msgspec
import pytest

from groundset import annotated
from groundset.annotated import AnnotatedQuery, AnnotatedSample, StoredImage, read_annotated, write_annotated
from groundset.errors import GroundsetError


def expressions(number):
    """A sample as a public dataset gives it, with no post and no spans."""
    real = AnnotatedQuery(
        text="left dog", boxes=((1, 2, 3, 4),), absent=False, origin="imported", category="dog"
    )
    pseudo = AnnotatedQuery(text="red bus", boxes=(), absent=True, origin="generated")
    return AnnotatedSample(
        sample_id=str(number),
        source="refcoco+",
        split="testA",
        image_id=f"coco/{number}",
        queries=(real, pseudo),
        image=StoredImage(b"pixels", f"{number}.jpg"),
        width=8,
        height=6,
    )


def test_samples_without_a_post_fit_and_span_several_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(annotated, "_SHARD_BYTES", 1)
    samples = [expressions(number) for number in range(150)]
    write_annotated(tmp_path, samples)
    assert len(annotated.shard_paths(tmp_path)) == 3
    assert list(read_annotated(tmp_path)) == samples


def test_a_query_is_either_boxed_or_absent():
    with pytest.raises(msgspec.ValidationError, match="either"):
        msgspec.convert({"text": "it", "boxes": [], "absent": False, "origin": "drawn"}, AnnotatedQuery)


def test_a_failed_write_leaves_the_old_shards(tmp_path):
    def failing():
        yield from map(expressions, range(100))
        raise GroundsetError("no more")

    write_annotated(tmp_path, [expressions(7)])
    with pytest.raises(GroundsetError):
        write_annotated(tmp_path, failing())
    assert list(read_annotated(tmp_path)) == [expressions(7)]


def test_a_kill_between_the_renames_loses_nothing(tmp_path):
    write_annotated(tmp_path, [expressions(7)])
    (tmp_path / "shards").rename(tmp_path / ".shards.old")
    write_annotated(tmp_path, read_annotated(tmp_path))
    assert list(read_annotated(tmp_path)) == [expressions(7)]
    assert [path.name for path in tmp_path.iterdir()] == ["shards"]


def test_other_files_among_the_shards_are_not_deleted(tmp_path):
    (tmp_path / "shards").mkdir()
    (tmp_path / "shards/mine.tar").touch()
    with pytest.raises(GroundsetError, match=r"mine\.tar"):
        write_annotated(tmp_path, [])
    assert (tmp_path / "shards/mine.tar").exists()
