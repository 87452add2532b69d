import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import queries as benchmark
from groundset import extract_queries
from groundset.errors import GroundsetError
from groundset.filters.queries.extractor import default_extractor
from groundset.filters.queries.hashtags import hashtag_words, word_frequencies


def spans(text):
    return [(query.text, text[query.start : query.end]) for query in extract_queries(text)]


@pytest.mark.parametrize(
    ("text", "phrases"),
    [
        (
            "I think my favorite picture, two wonderful horses, Angel and Rannoch and a beautiful sunrise",
            ["my favorite picture", "two wonderful horses", "a beautiful sunrise"],
        ),
        ("🐶 my dog", ["my dog"]),
        ("my dog 🙏🙏", ["my dog"]),
        ("👨‍👩‍👧 a red car 🇯🇵 and a bike👍🏽", ["a red car", "a bike"]),
        ("cats &amp; dogs", ["cats", "dogs"]),
        ("RT @ann: @bob's dog ate a $5 bill https://t.co/x", ["dog", "a $5 bill"]),
        ("Mail ann@example.com or see www.example.com/cats about the sofa htt…", ["Mail", "the sofa"]),
        ("She gave it to them in London", []),
        ("I LOVE MY NEW BIKE", ["MY NEW BIKE"]),
        ("A brown dog\nA white cat", ["A brown dog", "A white cat"]),
        ("The cat sleeps. The cat eats.", ["The cat"]),
        ("I waited 12 years for this boat", ["this boat"]),
        ("", []),
        ("@ann 🎉 https://example.com/#top", []),
    ],
)
def test_phrases_are_slices_of_the_post(text, phrases):
    assert spans(text) == [(phrase, phrase) for phrase in phrases]


def test_spans_count_code_points():
    (query,) = extract_queries("🐶 my dog")
    assert (query.start, query.end) == (2, 8)


def test_a_pronoun_is_no_query_even_where_phrases_fuse():
    assert [text.split()[-1] for text, _ in spans("At the beach dogs chase them")][-1] == "dogs"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lovely horses #farm", [("Lovely horses", "Lovely horses"), ("farm", "#farm")]),
        ("#oldcars#BlueSky", [("old cars", "#oldcars"), ("blue sky", "#BlueSky")]),
        ("Look at the old #dog!", [("the old dog", "the old #dog"), ("dog", "#dog")]),
        ("It is my #cake.", [("cake", "#cake")]),
        ("#1 #… #️⃣", []),
    ],
)
def test_each_hashtag_is_a_query(text, expected):
    assert spans(text) == expected


@pytest.mark.parametrize(
    ("tag", "words"),
    [
        ("#redcar", "red car"),
        ("#catsofinstagram", "cats of instagram"),
        ("#old_cars", "old cars"),
        ("#NYCSubway", "nyc subway"),
        ("#HORSES", "horses"),
        ("#80sMusic", "80s music"),
        ("#selfie", "selfie"),
        ("#rannoch", "rannoch"),
        ("#café", "café"),
        ("＃猫", "猫"),
    ],
)
def test_hashtags_split_into_words(tag, words):
    assert hashtag_words(tag) == words


PIECES = [
    "my dog",
    "a red car",
    " ",
    " ",
    "\n",
    "#oldcars",
    "@ann",
    "🙏",
    "İ",
    "ß",
    "&amp;",
    ".",
    "'s",
    '"',
    "#",
    "RT",
]
posts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map("".join)


@given(st.lists(posts, min_size=1, max_size=4))
def test_any_text_gives_clean_spans_whatever_its_neighbours(texts):
    for text, queries in zip(texts, default_extractor().extract(texts), strict=True):
        assert queries == extract_queries(text)
        for query in queries:
            span = text[query.start : query.end]
            assert query.text and span == span.strip() and "🙏" not in span and "\n" not in span
            assert query.text == span or "#" in span or "＃" in span


def test_an_endless_text_is_refused():
    with pytest.raises(GroundsetError, match="100,000"):
        extract_queries("dog " * 30_000)


def test_queries_recover_the_answerable_expressions_of_real_posts(shared):
    figures = benchmark.measure(shared / "data")
    assert figures["recall"] >= 0.95 and figures["queries_per_post"] <= 10


def test_the_word_list_is_the_same_where_nothing_can_be_cached(tmp_path, monkeypatch):
    cached = word_frequencies()
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert list(word_frequencies.__wrapped__().items()) == list(cached.items())
