import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundset.annotated import read_annotated
from groundset.annotation.geometry import box_to_percentages, rectangle_to_box
from groundset.boxes import iou
from tests.annotation.builders import annotation, encoded, picture, rectangle

sides = st.integers(1, 8000)
shares = st.floats(0, 1)


@given(sides, sides, st.tuples(shares, shares), st.tuples(shares, shares))
def test_a_box_survives_the_trip_through_percentages(width, height, xs, ys):
    box = (min(xs) * width, min(ys) * height, max(xs) * width, max(ys) * height)
    assert rectangle_to_box(
        *box_to_percentages(box, width, height).values(), 0, width, height
    ) == pytest.approx(box, abs=0.01)


@given(st.lists(st.floats(-300, 300), min_size=5, max_size=5), sides, sides)
def test_any_rectangle_lands_inside_the_image(values, width, height):
    x1, y1, x2, y2 = rectangle_to_box(*values, width, height)
    assert 0 <= x1 <= x2 <= width and 0 <= y1 <= y2 <= height


def test_a_rectangle_turns_in_pixels_about_its_corner():
    assert rectangle_to_box(20, 20, 30, 20, 90, 1000, 500) == pytest.approx((100, 100, 200, 400))


@pytest.mark.parametrize(
    ("other", "expected"), [((0, 0, 2, 2), 1), ((1, 0, 3, 2), 1 / 3), ((3, 3, 5, 5), 0), ((1, 1, 1, 1), 0)]
)
def test_iou(other, expected):
    assert iou((0, 0, 2, 2), other) == pytest.approx(expected)


def test_a_portrait_phone_photo_is_measured_upright(pull_file, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "my photo.jpg").write_bytes(encoded(picture(0, (40, 20)), exif=exif))
    region = rectangle("cat", 10, 50, 50, 25) | {"original_width": 40, "original_height": 20}
    task = {
        "id": 1,
        "data": {"image": "/data/local-files/?d=a/my%20photo.jpg"},
        "annotations": [annotation(region)],
    }
    pull_file([task], "--images", tmp_path, "--output", tmp_path / "set")
    [row] = read_annotated(tmp_path / "set")
    assert (row.width, row.height, row.queries[0].boxes) == (20, 40, ((2, 20, 12, 30),))


def outline(region):
    """The corners as complex numbers, which a multiplication turns."""
    value, across, down = region["value"], region["original_width"] / 100, region["original_height"] / 100
    if "points" in value:
        return np.array([complex(x * across, y * down) for x, y in value["points"]])
    diagonal = complex(value["width"] * across, value["height"] * down)
    corners = np.array([0, diagonal.real, diagonal, 1j * diagonal.imag])
    return complex(value["x"] * across, value["y"] * down) + corners * np.exp(
        1j * np.radians(value["rotation"])
    )


@pytest.mark.parametrize("name", ["rectangles", "rotated_rectangles", "polygons"])
def test_real_exports_convert(name, shared, pull_file, tmp_path):
    tasks = json.loads((shared / "data/crawl_formats/label_studio" / f"{name}.json").read_text())
    tasks = [task | {"annotations": task["annotations"][:1]} for task in tasks]
    pull_file(tasks, "--output", tmp_path / "set")
    rows = {int(row.task.partition("@")[0]): row for row in read_annotated(tmp_path / "set")}
    for task in tasks:
        row = rows[task["id"]]
        outlines = map(outline, task["annotations"][0]["result"])
        expected = [(z.real.min(), z.imag.min(), z.real.max(), z.imag.max()) for z in outlines]
        expected = np.clip(sorted(expected), 0, [row.width, row.height] * 2)
        np.testing.assert_allclose(
            sorted(box for query in row.queries for box in query.boxes), expected, atol=0.01
        )
