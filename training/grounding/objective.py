"""The losses of a grounding model on a batch of samples."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_iou, generalized_box_iou

from groundset.annotated import AnnotatedSample
from groundset.training.grounding.model import NO_REGION, GroundingModel

MATCH_IOU = 0.5


class GroundingObjective(torch.nn.Module):
    def __init__(self, model: GroundingModel, ranking_weight: float) -> None:
        super().__init__()
        self.model = model
        self._ranking_weight = ranking_weight

    def forward(self, samples: Sequence[AnnotatedSample]) -> dict[str, Tensor]:
        scores = self.model(
            [self.model.see_sample(sample) for sample in samples],
            [[query.text for query in sample.queries] for sample in samples],
        )
        boxes, logits, pseudo = (tensor.float() for tensor in scores)
        truths = [
            torch.tensor(query.boxes).view(-1, 4) / torch.tensor([sample.width, sample.height] * 2)
            for sample in samples
            for query in sample.queries
        ]
        absent = pseudo.new_tensor([len(truth) == 0 for truth in truths])
        targets = region_targets(boxes.detach(), truths)
        summed = binary_cross_entropy_with_logits(
            torch.cat([logits, pseudo[:, None]], 1), torch.cat([targets, absent[:, None]], 1), reduction="sum"
        )
        losses = {"regions": summed / len(truths)}
        if self._ranking_weight:
            losses["ranking"] = self._ranking_weight * _ranking_loss(logits, targets)
        if boxes.requires_grad:
            losses["boxes"] = _box_loss(boxes, logits.detach(), truths)
        return losses


def region_targets(boxes: Tensor, truths: Sequence[Tensor]) -> Tensor:
    """ViLBERT's targets: a region's best IoU with a true box, or 0 if that is no match."""
    padded = pad_sequence([*truths, torch.zeros(1, 4)], batch_first=True)[:-1].to(boxes.device)
    overlaps = box_iou(boxes, padded).nan_to_num().amax(-1)
    return overlaps * (overlaps >= MATCH_IOU)


def _ranking_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Only the top region is judged, yet binary cross-entropy never compares one region with another."""
    reachable = targets.amax(1) > 0
    wanted = logits + torch.where(targets > 0, targets.log(), NO_REGION)
    return (logits.logsumexp(1) - wanted.logsumexp(1))[reachable].sum() / len(logits)


def _box_loss(boxes: Tensor, logits: Tensor, truths: Sequence[Tensor]) -> Tensor:
    """DETR's: each true box pulls on the one prediction that suits it best."""
    total = 0 * boxes.sum()
    for predicted, chances, truth in zip(boxes, logits.sigmoid(), truths, strict=True):
        truth = truth.to(boxes.device)
        distances = (predicted[:, None] - truth).abs().sum(-1)
        costs = 5 * distances + 2 * (1 - generalized_box_iou(predicted, truth))
        rows, columns = linear_sum_assignment((costs.detach() - chances[:, None]).nan_to_num().cpu().numpy())
        total = total + costs[rows, columns].sum()
    return total / max(sum(map(len, truths)), 1)
