import itertools

import pytest
import torch
from torch.nn.utils.rnn import unpack_sequence

from groundset.training.attention.loss import lovasz_hinge
from groundset.training.attention.masks import Masks, pack_masks
from groundset.training.captioning.beam import beam_search
from groundset.training.captioning.examples import make_example
from groundset.training.captioning.formats import Captioned
from groundset.training.captioning.model import ShowAttendTell
from groundset.training.captioning.objective import CaptionObjective
from groundset.training.captioning.options import CaptionerOptions, CaptionRecipe
from groundset.training.captioning.vocabulary import END, UNKNOWN, Vocabulary, caption_words, sentence


def small_model(words):
    torch.manual_seed(0)
    return ShowAttendTell(CaptionerOptions(width=16), 6, words).eval().requires_grad_(False)


def per_caption(followed, rows):
    return unpack_sequence(followed.words._replace(data=rows))


def test_a_caption_reads_the_same_alone_as_among_others():
    model, features = small_model(9), torch.randn(8, 4, 6)
    captions = [
        [torch.randint(9, [int(n)]) for n in torch.randint(1, 9, [1 + image % 4])] for image in range(8)
    ]
    together = model.follow(features, captions)
    outputs = iter(per_caption(together, together.outputs))
    for image, own in enumerate(captions):
        for caption in own:
            alone = model.follow(features[image, None], [[caption]]).outputs
            torch.testing.assert_close(next(outputs)[: len(caption)], alone)


def test_a_wide_beam_finds_the_likeliest_of_all_captions():
    model, features = small_model(5), torch.randn(12, 4, 6)
    for parameter in model.parameters():
        parameter.normal_(std=0.7)
    every = [[*words, END] for length in (1, 2, 3) for words in itertools.product([2, 3, 4], repeat=length)]
    likeliest = []
    for image in features:
        followed = model.follow(image[None], [list(map(torch.tensor, every))])
        chances = per_caption(followed, model.word_logits(followed.outputs).log_softmax(1))
        totals = [rows[range(len(words)), words].sum() for rows, words in zip(chances, every, strict=True)]
        likeliest.append([*every[torch.stack(totals).argmax()], END, END][:3])
    assert beam_search(model, features, beam=40, longest=3).tolist() == likeliest
    greedy = beam_search(model, features, beam=1, longest=3)
    assert greedy.tolist() != likeliest
    assert UNKNOWN not in greedy


@pytest.mark.parametrize(
    ("matching", "critical"),
    [
        ("literal", [(1, 1, "dog")]),
        ("wordnet", [(0, 3, "dog"), (1, 1, "dog"), (2, 2, "person"), (3, 0, "dog")]),
    ],
)
def test_the_loss_meets_the_attention_that_foretells_each_critical_word(matching, critical):
    texts = [("It's two puppies", "A dog, running fast on grass"), ("a little girl",), ("Dogs!",)]
    pixels = torch.zeros(2, 2, 2)
    pixels[0, 0, 1] = pixels[1, 1] = 1
    masks = Masks(pack_masks(["dog", "person"], [1, 1], pixels), 0.5)
    vocabulary = Vocabulary.of(itertools.chain(*texts), 1)
    batch = [make_example(Captioned(n, own), vocabulary, masks, matching, 2) for n, own in enumerate(texts)]
    model, features = small_model(len(vocabulary.words)), torch.randn(3, 4, 6)

    followed = model.follow(features, [example.captions for example in batch])
    attention = per_caption(followed, followed.attention)
    logits = torch.stack([attention[caption][word] for caption, word, _ in critical])
    targets = torch.stack([masks.on_grid({label}, 2, 2).flatten() for *_, label in critical])
    losses = CaptionObjective(model, features.numpy(), CaptionRecipe(), cpu_bf16=False)(batch)
    torch.testing.assert_close(losses["ica"], 0.1 * lovasz_hinge(logits, targets).mean())


def test_words_are_split_as_in_the_treebank_and_joined_again():
    words = caption_words("The dog’s T-shirt isn't red 👨‍🔧 .")
    assert words == ["the", "dog", "'s", "t-shirt", "is", "n't", "red"]
    assert sentence(words) == "the dog's t-shirt isn't red"
