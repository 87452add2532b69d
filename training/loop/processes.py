"""Finds this process's device, and its fellows under `torchrun` or `accelerate launch`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs

from groundset.errors import GroundsetError
from groundset.locks import locked


def start_accelerator(device: str) -> Accelerator:
    """`device` is auto, cpu or cuda. CUDA brings mixed precision."""
    if device.startswith("cuda:"):
        raise GroundsetError(
            "Training takes --device auto, cpu or cuda. CUDA_VISIBLE_DEVICES picks the GPUs."
        )
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if device == "cuda" and not on_gpu:
        raise GroundsetError("--device cuda was asked for, but torch finds no CUDA device here.")
    precision = "no"
    if on_gpu:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Pretrained networks have layers that no loss of ours reaches, and large buffers that never change.
    distributed = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(cpu=not on_gpu, mixed_precision=precision, kwargs_handlers=[distributed])


def only_run_in(output: Path, accelerator: Accelerator) -> AbstractContextManager[object]:
    """Two runs in one folder would overwrite each other's state."""
    if not accelerator.is_main_process:
        return nullcontext()
    return locked(output / ".lock", f"Another run is training in {output}. Wait for it to finish.")
