"""The options of any training run."""

from typing import Annotated

from msgspec import Meta

from groundset.options import Options


class LoopOptions(Options, frozen=True):
    epochs: Annotated[float, Meta(gt=0, description="passes over the data")] = 3
    batch_size: Annotated[int, Meta(ge=1, description="images in a step, over all processes")] = 16
    learning_rate: Annotated[float, Meta(gt=0, description="AdamW's rate after warm-up")] = 1e-3
    weight_decay: Annotated[float, Meta(ge=0, description="AdamW's decay of weight matrices")] = 0.05
    warm_up: Annotated[float, Meta(ge=0, lt=1, description="the share of steps that raise the rate")] = 0.05
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="decides every random choice")] = 0
    save_every: Annotated[int, Meta(ge=1, description="steps between the states that a rerun resumes")] = 200
