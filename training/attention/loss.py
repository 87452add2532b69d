"""The ICA loss: attention at a word that names a detected object should cover that object's mask."""

import math

import torch
from torch import Tensor, nn

DEFAULT_WEIGHT = 0.1


class IcaLoss(nn.Module):
    """`weight` times the mean Lovász hinge of the attention maps at critical words. Add it to your own loss.

        ica = IcaLoss()
        loss = model_loss + ica(logits, masks, critical)

    - `logits`, `[*words, *places]`: attention scores before the softmax, since a hinge needs their sign.
      `places` is a grid, such as `14, 14`, or one axis of regions.
    - `masks`, broadcast to `logits`: true, or at least 0.5, where the word's object is.
    - `critical`, boolean `[*words]`: the words that name a detected object, such as `[batch, tokens]`.
    - `valid`, boolean and broadcast to `logits`: false at padded places, whose logits may then be anything.

    The result is a float32 scalar, whatever the precision of `logits`. With no critical word it is zero, and
    still has a gradient, so that every process of a distributed run takes the same path.
    """

    def __init__(self, weight: float = DEFAULT_WEIGHT) -> None:
        super().__init__()
        if not 0 <= weight < math.inf:
            raise ValueError(f"The weight must be finite and at least 0, unlike {weight}.")
        self.weight = weight

    def forward(self, logits: Tensor, masks: Tensor, critical: Tensor, valid: Tensor | None = None) -> Tensor:
        if critical.dtype != torch.bool or (valid is not None and valid.dtype != torch.bool):
            raise ValueError("`critical` and `valid` must be boolean.")
        if logits.ndim <= critical.ndim or logits.shape[: critical.ndim] != critical.shape:
            raise ValueError(
                f"`logits` must have the shape of `critical`, {tuple(critical.shape)}, and then the places. "
                f"It has {tuple(logits.shape)}."
            )

        def at_critical_words(values: Tensor, name: str) -> Tensor:
            # With fewer axes, broadcasting could line the batch up with the words.
            if values.ndim != logits.ndim or any(
                size not in (1, wanted) for size, wanted in zip(values.shape, logits.shape, strict=True)
            ):
                raise ValueError(
                    f"`{name}` has the shape {tuple(values.shape)}. Each axis must be 1 or as in `logits`, "
                    f"{tuple(logits.shape)}."
                )
            return values.expand_as(logits)[critical].flatten(1)

        hinges = lovasz_hinge(
            at_critical_words(logits, "logits"),
            at_critical_words(masks, "masks") >= 0.5,
            None if valid is None else at_critical_words(valid, "valid"),
        )
        return self.weight * hinges.sum() / max(len(hinges), 1)


def lovasz_hinge(logits: Tensor, masks: Tensor, valid: Tensor | None = None) -> Tensor:
    """The loss of each row of `[rows, places]` (Berman, Triki and Blaschko, 2018). The others are boolean.

    It is the convex extension of the Jaccard loss, 1 - IoU, to the places' hinge errors.
    """
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    errors = 1 - torch.where(masks, logits, -logits)
    if valid is not None:
        # With no error, a place sorts after all that have one, and so changes no step that counts.
        errors, masks = errors.where(valid, 0), masks & valid
    errors, order = errors.relu().sort(dim=1, descending=True, stable=True)
    inside = masks.gather(1, order)
    size = inside.sum(1, keepdim=True)
    overlap, union = size - inside.cumsum(1), size + (~inside).cumsum(1)
    jaccard = 1 - overlap.to(errors.dtype) / union  # if the places so far were the wrong ones
    return (errors * jaccard.diff(dim=1, prepend=jaccard.new_zeros(len(jaccard), 1))).sum(1)
