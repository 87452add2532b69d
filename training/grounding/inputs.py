"""What callers hand to a model: text, and an image as a path or in memory."""

import io
import os
from pathlib import Path

from PIL import Image, ImageOps

from groundset.errors import GroundsetError, Rejection
from groundset.images import decode_image, read_image_file

ImageLike = Image.Image | str | os.PathLike[str]


def is_unicode(text: str) -> bool:
    """A command line's undecodable bytes arrive as lone surrogates."""
    return not any("\ud800" <= character <= "\udfff" for character in text)


def upright_rgb(image: ImageLike) -> Image.Image:
    if isinstance(image, Image.Image):
        if not image.width or not image.height:
            raise GroundsetError("The image has no pixels.")
        upright = ImageOps.exif_transpose(image)
        if not upright.has_transparency_data and not upright.mode.startswith("I;16"):
            return upright.convert("RGB")
        encoded = io.BytesIO()  # so that it is flattened as its file would be
        upright.save(encoded, "PNG", compress_level=0)
        return decode_image(encoded.getvalue())
    try:
        return decode_image(read_image_file(Path(image)))
    except Rejection as rejection:
        raise GroundsetError(f"{image} cannot be used: {rejection}") from None
