"""A proposal is made before the phrase is known, so its edges may need moving."""

from torch import Tensor, nn


class EdgeMoves(nn.Sequential):
    def __init__(self, width: int, activation: type[nn.Module]) -> None:
        last = nn.Linear(width, 4, bias=False)
        nn.init.zeros_(last.weight)
        super().__init__(nn.LayerNorm(width), nn.Linear(width, width), activation(), last)

    def refine(self, boxes: Tensor, states: Tensor) -> Tensor:
        """An edge moves by under half its box's side."""
        sides = (boxes[..., 2:] - boxes[..., :2]).repeat(1, 1, 2)
        return (boxes + 0.45 * sides * self(states).float().tanh()).clamp(0, 1)
