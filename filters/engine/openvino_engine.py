"""Runs networks on the CPU with OpenVINO. Only converting one needs torch."""

import logging
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as op

from groundset.errors import GroundsetError
from groundset.filters.engine.blueprint import Blueprint, Network, Shortcut
from groundset.filters.engine.cache import cached_folder
from groundset.filters.engine.check import find_mismatch, require_match
from groundset.filters.engine.copies import Copies
from groundset.filters.engine.pointwise import has_slow_products, with_pointwise_convolutions

log = logging.getLogger(__name__)

_NETWORK = "network.xml"
_MISMATCH = "mismatch.txt"


class OpenVinoEngine:
    def __init__(self, workers: int) -> None:
        self._core = ov.Core()
        self._capabilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.name = "OpenVINO with bf16" if "BF16" in self._capabilities else "OpenVINO"
        self.workers = workers
        self._infer_once()

    def _infer_once(self) -> None:
        """A process's first inference sets up OpenVINO's bindings. Two threads doing that can deadlock."""
        pixels = op.parameter([1], ov.Type.u8)
        network = self._core.compile_model(ov.Model([op.convert(pixels, ov.Type.f32)], [pixels]), "CPU")
        network.create_infer_request().infer(np.zeros(1, np.uint8))

    def load(self, blueprint: Blueprint) -> Network:
        def fill(folder: Path) -> None:
            from groundset.filters.engine.conversion import convert

            log.info("Converting %s for OpenVINO, once", blueprint.weights.name)
            ov.save_model(convert(blueprint.build(), blueprint), folder / _NETWORK, compress_to_fp16=False)
            require_match(blueprint, self._compile(folder, "f32"), _original(blueprint), self.name, 0.01)

        return self._compile(cached_folder(self._key(blueprint, "exact"), fill), "f32")

    def load_shortcut(self, blueprint: Blueprint, shortcut: Shortcut) -> Network | None:
        if shortcut.precision.upper() not in self._capabilities:
            return None

        def fill(folder: Path) -> None:
            from groundset.filters.engine.conversion import convert, quantise

            log.info("Making the %s copy of %s, once", shortcut.name, blueprint.weights.name)
            module = blueprint.build()
            model = convert(shortcut.rewrite(module) if shortcut.rewrite else module, blueprint)
            if shortcut.precision == "int8":
                model = quantise(model, blueprint, shortcut)
                if shortcut.transformer and has_slow_products(self._core.compile_model(model, "CPU")):
                    model = with_pointwise_convolutions(model)
            ov.save_model(model, folder / _NETWORK, compress_to_fp16=False)
            network = self._compile(folder, shortcut.precision)
            if mismatch := find_mismatch(blueprint, network, _original(blueprint), shortcut.tolerance):
                (folder / _MISMATCH).write_text(mismatch)

        folder = cached_folder(self._key(blueprint, shortcut.name), fill)
        if (folder / _MISMATCH).exists():
            mismatch = (folder / _MISMATCH).read_text()
            log.warning(
                "Running without the %s copy of %s: %s.", shortcut.name, blueprint.weights.name, mismatch
            )
            return None
        return self._compile(folder, shortcut.precision, shortcut.shapes_recur)

    def _key(self, blueprint: Blueprint, variant: str) -> tuple[str, ...]:
        # A check passed on one processor says nothing of another: int8 can overflow on those without VNNI.
        processor = self._core.get_property("CPU", "FULL_DEVICE_NAME")
        return (
            blueprint.weights.sha256,
            str(blueprint.size),
            variant + blueprint.outputs,
            ov.get_version(),
            processor,
            self.name,
        )

    def _compile(self, folder: Path, precision: str, shapes_recur: bool = True) -> Network:
        def compiled(threads: int) -> Network:
            settings = {
                "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" else "f32",
                # One stream of one thread runs in its caller. A hand-over would leave cores idle.
                "NUM_STREAMS": 1,
                "INFERENCE_NUM_THREADS": threads,
                "ENABLE_CPU_PINNING": False,
                "CPU_RUNTIME_CACHE_CAPACITY": 2500 if shapes_recur else 100,
            }
            try:
                request = self._core.compile_model(folder / _NETWORK, "CPU", settings).create_infer_request()
            except RuntimeError as error:
                raise GroundsetError(
                    f"{folder} cannot be loaded. Delete it to have it remade. {error}"
                ) from error
            return lambda pixels: request.infer(pixels[None])[0][0]

        return Copies(compiled, self.workers)


def _original(blueprint: Blueprint) -> Network:
    from groundset.filters.engine.torch_engine import TorchEngine

    return TorchEngine("cpu", workers=1).load(blueprint)
