"""The whole loop as an annotator goes through it, in Chromium."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from groundset.annotated import read_annotated
from groundset.images import storable_image
from tests.annotation.builders import answers, detection, encoded, problems, sample, write_run
from tests.annotation.faults import faulty_proxy

PAINTS = {"magenta": (255, 0, 255), "green": (0, 255, 0), "cyan": (0, 255, 255)}
PLACES = {"magenta": (32, 48, 112, 128), "green": (144, 160, 224, 208), "cyan": (16, 176, 96, 224)}


def painted(size):
    """An image with a patch of each paint, which the annotator finds by looking at the screen."""
    image = Image.new("RGB", size, "grey")
    for paint, (x1, y1, x2, y2) in PLACES.items():
        ImageDraw.Draw(image).rectangle((x1, y1, x2 - 1, y2 - 1), PAINTS[paint])
    return image


class Annotator:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self, project):
        self.page.goto(f"{project.url}?labeling=1")
        self.look()

    def look(self):
        """Waits until the image is drawn and has come to rest, and notes where its patches are."""
        self.page.wait_for_selector(".gs-image canvas")
        self.patches = None
        for _ in range(100):
            screen = np.asarray(Image.open(io.BytesIO(self.page.screenshot())).convert("RGB"), int)
            spots = {
                paint: np.nonzero(np.abs(screen - rgb).max(axis=2) < 64) for paint, rgb in PAINTS.items()
            }
            area = self.page.locator(".gs-image .konvajs-content").bounding_box()
            inside = {paint: xs < area["x"] + area["width"] for paint, (_, xs) in spots.items()}
            seen = {
                paint: (xs[keep].min(), ys[keep].min(), xs[keep].max() + 1, ys[keep].max() + 1)
                for paint, (ys, xs) in spots.items()
                if (keep := inside[paint]).any()
            }
            if len(seen) == len(PAINTS) and seen == self.patches:
                return
            self.patches = seen
            self.page.wait_for_timeout(200)
        raise AssertionError("the image did not appear")

    def press(self, key):
        self.page.keyboard.press(key)

    def drag(self, x1, y1, x2, y2):
        self.page.mouse.move(float(x1), float(y1))
        self.page.mouse.down()
        self.page.mouse.move(float(x2), float(y2), steps=5)
        self.page.wait_for_timeout(100)  # the editor throttles mouse moves
        self.page.mouse.up()
        self.page.wait_for_timeout(400)  # or it takes the next press for a double click

    def box(self, key, paint):
        self.press(key)
        self.drag(*self.patches[paint])

    def select_words(self, words):
        left, right, middle = self.page.locator(".gs-post .lsf-richtext__line").last.evaluate(
            """(line, words) => {
                const range = new Range(), at = line.firstChild.data.indexOf(words);
                range.setStart(line.firstChild, at);
                range.setEnd(line.firstChild, at + words.length);
                const box = range.getBoundingClientRect();
                return [box.left, box.right, box.top + box.height / 2];
            }""",
            words,
        )
        self.drag(left + 1, middle, right - 1, middle)

    def submit(self):
        with self.page.expect_response(lambda reply: "/annotations" in reply.url and reply.status == 201):
            self.press("Control+Enter")


@pytest.fixture(scope="module")
def logged_in(browser, served):
    login = served[0].running_login()
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, outside = context.new_page(), []
        page.on(
            "request",
            lambda sent: sent.url.startswith((login.url, "data:", "blob:")) or outside.append(sent.url),
        )
        page.goto(login.url)
        page.fill("#email", login.email)
        page.fill("#password", login.password)
        page.click("button[type=submit]")
        page.wait_for_url(lambda url: "/user/login" not in url)
        yield Annotator(page, login.url)
    assert outside == []


@pytest.fixture
def label(logged_in, groundset, project, title, tmp_path):
    """Pushes samples, and gives the annotator the first of them."""

    def start(rows, *flags):
        groundset("push", write_run(tmp_path, rows), "--studio-project", title, *flags)
        logged_in.open(project())
        return logged_in

    return start


def assert_boxes(query, *paints):
    np.testing.assert_allclose(sorted(query.boxes), sorted(PLACES[paint] for paint in paints), atol=1)


def test_boxes_return_within_a_pixel_on_a_landscape_and_a_portrait_exif_photo(label, groundset, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = encoded(painted((288, 432)).transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)
    images = {"landscape": encoded(painted((480, 320)), quality=95), "portrait": storable_image(sideways)[0]}
    phrases = ["two patches", "a stripe", "a unicorn", "the mood"]
    annotator = label(
        [sample(name, ", ".join(phrases), phrases, image=image) for name, image in images.items()]
    )

    for name in images:
        if name == "portrait":
            annotator.page.wait_for_function("document.querySelector('.gs-image img')?.naturalHeight == 432")
            annotator.look()
        annotator.box("1", "magenta")
        annotator.box("1", "cyan")
        annotator.box("2", "green")
        annotator.press("e")
        annotator.submit()

    groundset("pull", tmp_path)
    dataset = tmp_path / "annotated"
    assert [(row.width, row.height) for row in read_annotated(dataset)] == [(480, 320), (288, 432)]
    assert all(row.seconds > 0 for row in read_annotated(dataset))
    for queries in answers(dataset).values():
        assert_boxes(queries["two patches"], "magenta", "cyan")
        assert_boxes(queries["a stripe"], "green")
        assert queries["a unicorn"].absent and "the mood" not in queries
        assert {query.origin for query in queries.values()} == {"drawn"}


def test_a_crowded_post_shows_as_typed_and_every_query_can_be_answered(label, groundset, tmp_path):
    odd = ["$5 bill", "$text", "<b>bold</b>", "<img src=x onerror=alert(1)>", "a & b 🎈"]
    tags = [f"#tag{number:02d}" for number in range(30)]
    text = f"{', '.join(odd)}\n\n🐶 my dog chases {' '.join(tags)}"
    annotator = label([sample("1", text, ["dog chases", *tags, *odd], image=encoded(painted((480, 320))))])
    page = annotator.page

    shown = [
        phrase.replace("\u2060", "")
        for phrase in page.locator(".gs-phrases .lsf-label__text").all_inner_texts()
    ]
    assert shown == ["dog chases", *odd, *(tag[1:] for tag in tags)]
    assert page.inner_text(".gs-post") == text
    help_text = page.locator(".gs-help").bounding_box()
    assert help_text["y"] + help_text["height"] < 850

    annotator.box("1", "magenta")
    for key in "wetyasdfg":
        annotator.press(key)
    page.locator(".gs-phrases .lsf-label").last.click()
    annotator.drag(*annotator.patches["green"])
    last_phrase, last_tick = (
        page.locator(row).last.bounding_box() for row in (".gs-phrases .lsf-label", ".gs-absent .lsf-choice")
    )
    assert last_phrase["y"] == pytest.approx(last_tick["y"], abs=2)
    annotator.press("c")
    annotator.select_words("my dog")
    annotator.submit()

    groundset("pull", tmp_path)
    queries = answers(tmp_path / "annotated")["1"]
    assert (queries["my dog"].start, queries["my dog"].end) == (text.index("my dog"), text.index(" chases"))
    assert_boxes(queries["my dog"], "magenta")
    assert_boxes(queries["tag29"], "green")
    assert {name for name, query in queries.items() if query.absent} == {
        *odd,
        "tag00",
        "tag01",
        "tag02",
        "tag03",
    }


def test_proposals_are_accepted_or_corrected_on_an_uploaded_image(
    label, login, groundset, title, monkeypatch, tmp_path
):
    found = [detection("dog", (240, 20, 320, 100)), detection("cat", (340, 140, 440, 240))]
    row = sample(
        "1", "a dog, a cat", ["a dog", "a cat"], image=encoded(painted((480, 320))), detections=found
    )
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", login.token)
    with faulty_proxy(login.url) as elsewhere:
        annotator = label([row], "--studio-url", elsewhere.url)

    area = annotator.page.locator(".gs-image .konvajs-content").bounding_box()
    scale = area["width"] / 480
    whole_image_shows = area["x"] + PLACES["cyan"][0] * scale == pytest.approx(
        annotator.patches["cyan"][0], abs=1.5
    )
    assert whole_image_shows
    x, y = area["x"] + 390 * scale, area["y"] + 190 * scale
    annotator.drag(x, y, x, y + 40 * scale)
    annotator.submit()

    groundset("pull", tmp_path, "--studio-project", title)
    dog, cat = answers(tmp_path / "annotated")["1"].values()
    assert (dog.origin, cat.origin) == ("accepted", "corrected")
    np.testing.assert_allclose(dog.boxes + cat.boxes, [(240, 20, 320, 100), (340, 180, 440, 280)], atol=1)


def test_a_box_can_be_drawn_inside_a_proposal_and_the_proposal_deleted(label, groundset, tmp_path):
    found = [detection("dog", (10, 10, 300, 300))]
    row = sample(
        "1", "a dog, a collar", ["a dog", "a collar"], image=encoded(painted((480, 320))), detections=found
    )
    annotator = label([row])
    x1, y1, x2, y2 = annotator.patches["green"]
    annotator.press("2")
    annotator.page.keyboard.down("Control")
    annotator.drag(x1, y1, x2, y2)
    annotator.page.keyboard.up("Control")
    annotator.page.mouse.click(float(x2 + 40), float(y1))
    annotator.press("Backspace")
    annotator.press("q")
    annotator.submit()

    groundset("pull", tmp_path)
    dog, collar = answers(tmp_path / "annotated")["1"].values()
    assert (dog.absent, dog.origin) == (True, "corrected")
    assert_boxes(collar, "green")


def test_one_key_flags_an_unusable_image(label, groundset, tmp_path):
    annotator = label([sample("1", image=encoded(painted((480, 320))))])
    annotator.press("x")
    annotator.submit()
    groundset("pull", tmp_path)
    assert problems(tmp_path / "annotated") == [("unusable", None)]
    assert answers(tmp_path / "annotated") == {}
