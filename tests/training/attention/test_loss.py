import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from groundset.training.attention.loss import IcaLoss, lovasz_hinge


def random_case(seed, *shape):
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(shape, generator=generator, dtype=torch.float64)
    return logits, torch.rand(shape, generator=generator) < 0.4


def test_it_is_the_jaccard_loss_at_every_corner_of_the_hypercube():
    corners = torch.tensor(list(itertools.product([False, True], repeat=6)))
    masks, wrong = corners.repeat_interleave(64, 0), corners.repeat(64, 1)
    logits = torch.where(masks, 1.0, -1.0) * ~wrong  # a hinge error of exactly 1 where wrong, else 0
    chosen = masks ^ wrong
    union = (masks | chosen).sum(1)
    jaccard = torch.where(union > 0, 1 - (masks & chosen).sum(1) / union, 0)
    torch.testing.assert_close(lovasz_hinge(logits, masks), jaccard)


def test_the_gradient_matches_finite_differences():
    logits, masks = random_case(0, 2, 3, 3, 4)
    critical = torch.tensor([[True, False, True], [False, False, True]])
    valid = random_case(1, 2, 1, 3, 4)[0] > -2
    assert torch.autograd.gradcheck(lambda x: IcaLoss()(x, masks, critical, valid), logits.requires_grad_())


def test_descending_it_finds_the_mask_and_leaves_other_words_alone():
    start, masks = random_case(2, 2, 5, 5)
    logits = start.clone().requires_grad_()
    optimiser = torch.optim.SGD([logits], lr=20)
    for _ in range(100):
        optimiser.zero_grad()
        IcaLoss()(logits, masks, torch.tensor([True, False])).backward()
        optimiser.step()
    assert torch.equal(logits[0] > 0, masks[0])
    assert torch.equal(logits[1], start[1])


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 6))
def test_it_is_a_tenth_of_the_mean_over_critical_words_on_any_grid(seed, height, width):
    logits, masks = random_case(seed, 2, 3, height, width)
    critical = torch.tensor([[True, True, False], [False, True, False]])
    alone = [lovasz_hinge(logits[at].view(1, -1), masks[at].view(1, -1)) for at in ((0, 0), (0, 1), (1, 1))]
    torch.testing.assert_close(IcaLoss()(logits, masks, critical), 0.1 * torch.cat(alone).mean())


@given(st.integers(0, 999), st.sampled_from([-torch.inf, torch.inf, torch.nan, 0]), st.booleans())
def test_padded_regions_change_nothing(seed, padding, in_mask):
    logits, masks = random_case(seed, 3, 9)
    valid, critical = (torch.arange(9) % 3 > 0)[None], torch.ones(3, dtype=torch.bool)
    padded = logits.where(valid, padding).requires_grad_()
    loss = IcaLoss()(padded, masks.where(valid, in_mask), critical, valid)
    torch.testing.assert_close(loss, IcaLoss()(logits[:, valid[0]], masks[:, valid[0]], critical))
    loss.backward()
    assert padded.grad.isfinite().all()
    assert not padded.grad[:, ~valid[0]].any()


def test_with_no_critical_word_it_is_zero_and_still_has_a_gradient():
    logits = torch.full((2, 3, 4), -torch.inf, requires_grad=True)
    loss = IcaLoss()(logits, torch.ones(2, 3, 4), torch.zeros(2, 3, dtype=torch.bool))
    loss.backward()
    assert loss.item() == 0
    assert not logits.grad.any()


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_counts_a_large_grid_exactly(half):
    logits, masks = random_case(3, 2, 80, 80)
    logits, critical = (5000 * logits).to(half).requires_grad_(), torch.ones(2, dtype=torch.bool)
    with torch.autocast("cpu", half):
        loss = IcaLoss()(logits, masks.to(half), critical)
    loss.backward()
    torch.testing.assert_close(loss, IcaLoss()(logits.double(), masks, critical).float())
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize(
    ("masks", "critical", "message"),
    [
        (torch.ones(3, 4), torch.ones(3, 3, dtype=torch.bool), r"`masks` has the shape \(3, 4\)"),
        (torch.ones(3, 3, 4), torch.ones(3, 2, dtype=torch.bool), "the shape of `critical`"),
        (torch.ones(3, 3, 4), torch.ones(3, 3, dtype=torch.long), "must be boolean"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(masks, critical, message):
    with pytest.raises(ValueError, match=message):
        IcaLoss()(torch.zeros(3, 3, 4), masks, critical)
