"""Find phrases in an image. Prints a JSON line for each, with no boxes if it is not in the picture."""

import argparse
from pathlib import Path

import msgspec

from groundset.cli.grounder_options import MODEL_HELP, add_grounder_flags, load_grounder
from groundset.errors import GroundsetError
from groundset.files import atomic_path

_DRAWN_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("phrases", nargs="+", metavar="PHRASE")
    parser.add_argument(
        "--draw", type=Path, metavar="FILE", help="also save the image with the answers on it"
    )
    add_grounder_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    drawn: Path | None = arguments.draw
    if not arguments.image.is_file():
        raise GroundsetError(f"There is no image {arguments.image}.")
    if drawn and drawn.suffix.lower() not in _DRAWN_FORMATS:
        raise GroundsetError(f"--draw must end in one of {', '.join(_DRAWN_FORMATS)}, unlike {drawn}.")
    if drawn and drawn.exists() and drawn.samefile(arguments.image):
        raise GroundsetError(f"--draw would overwrite {arguments.image}. Name another file.")
    grounder = load_grounder(arguments)
    answers = grounder.ground(arguments.image, arguments.phrases)
    for answer in answers:
        print(msgspec.json.encode(answer).decode())
    if drawn:
        with atomic_path(drawn) as scratch:
            grounder.draw(arguments.image, answers).save(scratch, _DRAWN_FORMATS[drawn.suffix.lower()])
