"""Works the labelling screen with the keys and the mouse."""

import io

import numpy as np
from PIL import Image, ImageDraw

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
