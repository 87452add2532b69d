from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from groundset.boxes import area
from groundset.training.data.generated import with_generated_expressions
from tests.training.data.builders import sample

LEFT, RIGHT = (5, 30, 35, 70), (60, 30, 90, 70)
BOXES = st.tuples(*[st.integers(0, 60)] * 2, *[st.integers(5, 40)] * 2).map(
    lambda box: (box[0], box[1], box[0] + box[2], box[1] + box[3])
)
LEAST = {
    "left": lambda box: box[0],
    "right": lambda box: -box[2],
    "top": lambda box: box[1],
    "bottom": lambda box: -box[3],
    "smallest": area,
    "gest": lambda box: -area(box),
}


@given(st.lists(BOXES, min_size=1, max_size=5), st.integers(0, 9))
def test_an_expression_is_true_of_one_box_alone(boxes, seed):
    [generated] = with_generated_expressions([sample(1, objects=[("dog", box) for box in boxes])], seed)
    for query in generated.queries:
        for word, measure in LEAST.items():
            if word in query.text:
                ahead = [box for box in boxes if measure(box) <= measure(query.boxes[0])]
                assert len(ahead) == (2 if "second" in query.text else 1)
        if query.text.removeprefix("the ") == "dog":
            assert len(boxes) == 1
        assert query.boxes == tuple(boxes) if "dogs" in query.text else len(query.boxes) == 1


def test_a_plural_has_every_box():
    [generated] = with_generated_expressions([sample(1, objects=[("sheep", LEFT), ("sheep", RIGHT)])])
    assert [query.boxes for query in generated.queries if "two sheep" in query.text] == [(LEFT, RIGHT)]


def colours_named(left, right):
    image = Image.new("RGB", (100, 100), right)
    image.paste(left, LEFT)
    [generated] = with_generated_expressions(
        [sample(1, objects=[("bus", LEFT), ("bus", RIGHT)], image=image)]
    )
    return {
        colour: query.boxes for query in generated.queries for colour in (left, right) if colour in query.text
    }


def test_a_colour_is_named_only_where_it_tells_them_apart():
    assert colours_named("red", "blue") == {"red": (LEFT,), "blue": (RIGHT,)}
    assert colours_named("red", "red") == {}


def test_only_one_training_sample_of_a_fully_labelled_picture_gets_any():
    objects = [("dog", LEFT)]
    samples = [
        sample(1, objects=objects),
        sample(1, objects=objects, source="refcocog"),
        sample(2, objects=objects, split="val"),
        sample(3, objects=objects, public=None),
    ]
    generated = with_generated_expressions(samples)
    assert generated[0].queries and generated[1:] == samples[1:]
    assert with_generated_expressions(generated) == generated
