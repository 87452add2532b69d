"""Curation's options, for both entry points. Flags override the TOML file, which overrides the preset."""

import argparse
import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from groundset.annotation.options import PushOptions
from groundset.errors import GroundsetError
from groundset.filters.options import MODEL_SETS, PRESETS, EngineOptions, GateOptions, ModelOptions
from groundset.options import Options, add_flags, build_options
from groundset.pipeline.downloading.options import DownloadOptions
from groundset.pipeline.selection.options import ReferenceOptions
from groundset.pipeline.sources.options import ReadOptions

GROUPS: dict[str, type[Options]] = {
    "gates": GateOptions,
    "models": ModelOptions,
    "engine": EngineOptions,
    "reading": ReadOptions,
    "downloading": DownloadOptions,
    "copies of other images": ReferenceOptions,
    "with --push": PushOptions,
}
NAMES = [name for group in GROUPS.values() for name in group.__struct_fields__]


def add_curate_flags(parser: argparse.ArgumentParser, *, underscores: bool = False) -> None:
    parser.add_argument("--config", metavar="FILE", help="a TOML file with any of the options below")
    parser.add_argument("--push", action="store_true", help="send the samples to Label Studio at the end")
    for title, group in GROUPS.items():
        add_flags(parser.add_argument_group(title), group, underscores=underscores)


def gather_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = _read_config(Path(flags["config"])) if flags.get("config") else {}
    given |= {name: flags[name] for name in NAMES if flags.get(name) is not None}
    preset, model_set = build_options(GateOptions, given).preset, build_options(ModelOptions, given).model_set
    return PRESETS[preset] | MODEL_SETS[model_set] | given


def unknown_option(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"There is no option {name}." + (f" Did you mean {close[0]}?" if close else "")


def _read_config(path: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        values = {key.replace("-", "_"): value for key, value in written.items()}
        for name in values.keys() - NAMES:
            raise GroundsetError(unknown_option(name, NAMES))
        for group in GROUPS.values():
            build_options(group, values)
    except (OSError, ValueError, GroundsetError) as error:
        raise GroundsetError(f"{path}: {error}") from None
    return values
