"""Picks the engine for this machine."""

import logging

import joblib

from groundset.errors import GroundsetError
from groundset.filters.engine.blueprint import Engine
from groundset.filters.engine.torch_engine import TorchEngine
from groundset.filters.options import EngineOptions

log = logging.getLogger(__name__)


def choose_engine(options: EngineOptions) -> Engine:
    device = resolve_device(options.device)
    cores = joblib.cpu_count()  # honours affinity and a container's quota
    tuned = options.engine == "tuned"
    if device != "cpu":
        # Threads wait for the GPU, and batches fill only if enough of them do.
        return TorchEngine(device, options.workers or 2 * cores, half=tuned)
    if tuned:
        try:
            from groundset.filters.engine.openvino_engine import OpenVinoEngine

            return OpenVinoEngine(options.workers or cores)
        except (ImportError, RuntimeError) as error:
            log.warning("OpenVINO does not run here (%s), so the models run in plain torch.", error)
    return TorchEngine("cpu", options.workers or cores)


def resolve_device(device: str) -> str:
    if device == "cpu":
        return device
    import torch

    present = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda" if present else "cpu"
    if int(device.partition(":")[2] or 0) >= present:
        raise GroundsetError(f"--device {device} was asked for, but torch finds {present} CUDA devices here.")
    return device
