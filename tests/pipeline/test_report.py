import numpy as np

from groundset.filters.gate import Rule
from groundset.pipeline.report.charts import histogram
from tests.pipeline.runs import curate, read_posts, write_posts

MARKUP = '<script>document.title = "taken"</script><img src="x"> {{ 7 * 7 }}'


def test_the_report_stands_alone_in_a_browser(own_sample, tmp_path, browser):
    posts = [*read_posts(own_sample), {"id": MARKUP, "text": f"a bus {MARKUP}", "image": "images/bus.jpg"}]
    assert curate(write_posts(own_sample, posts), tmp_path / "run") == 0
    report = (tmp_path / "run" / "report.html").rename(tmp_path / "alone.html")
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
        assert page.inner_text("h1") == "4 of 10 images kept"
        assert page.locator(".funnel td:nth-child(3)").all_inner_texts() == ["10", "9", "8", "7", "5", "4"]
        assert page.locator(".threshold").count() == 4
        thumbnails = {
            name: page.locator(f"#{name} img").count() for name in ("kept", "few_objects", "bad_image")
        }
        assert thumbnails == {"kept": 4, "few_objects": 2, "bad_image": 0}
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert MARKUP in page.inner_text("#kept") and page.locator("script").count() == 0


def test_a_histogram_counts_every_score_on_its_side_of_the_threshold():
    chart = histogram(
        Rule("text_heavy", "", "", 0.05, is_minimum=False), np.array([0, 0.049, 0.05, 0.051, 0.9])
    )
    filled = {
        place: (bar.passed, bar.failed) for place, bar in enumerate(chart.bars) if bar.passed or bar.failed
    }
    assert filled == {0: (1, 0), 4: (1, 0), 5: (1, 1), 19: (0, 1)} and chart.threshold == 0.25
