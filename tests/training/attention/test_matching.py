import pytest

from groundset.training.attention.matching import find_mentions


def found(text, labels, *matching):
    return [(text[start:end], *sorted(named)) for start, end, named in find_mentions(text, labels, *matching)]


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("🐶 Two Puppies and a woman", ["dog", "person"], [("Puppies", "dog"), ("woman", "person")]),
        ("a hot dog and hot-dogs", ["dog", "person"], []),
        ("a dog eats a hot dog", ["dog", "hot dog"], [("dog", "dog"), ("hot dog", "hot dog")]),
        ("it is hot. Dogs swim", ["dog"], [("Dogs", "dog")]),
        ("a teddy bear", ["bear"], []),
        ("geese near golden retrievers", ["bird", "dog"], [("geese", "bird"), ("golden retrievers", "dog")]),
        ("a white horse", ["horse"], [("horse", "horse")]),  # WordNet's white horse is a wave
        ("black and white dogs have a pole", ["person"], []),
        ("people on a bike", ["person", "motorcycle"], [("people", "person"), ("bike", "motorcycle")]),
        ("a puppy", ["cat"], []),
        (
            "an oak by the Fire Engines",
            ["tree", "fire_engine"],
            [("oak", "tree"), ("Fire Engines", "fire_engine")],
        ),
        ("", ["dog"], []),
    ],
)
def test_words_find_labels_through_lemmas_and_wordnet(text, labels, expected):
    assert found(text, labels) == expected


def test_literal_matching_wants_the_label_itself():
    text = "A woman, dogs, a catalogue, a hot Dog and a sports ball"
    labels = ["person", "dog", "cat", "sports ball"]
    assert found(text, labels, "literal") == [("Dog", "dog"), ("sports ball", "sports ball")]
