"""From an image file's bytes to upright RGB pixels, and to the bytes that a sample stores."""

import io
from pathlib import Path

from PIL import Image, ImageOps

from groundset.errors import Rejection


def read_image_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Rejection("missing_image", f"{path}: {error.strerror}") from None


def decode_image(data: bytes) -> Image.Image:
    """The whole image, upright and in RGB. Raises `Rejection` if it cannot be decoded."""
    try:
        return ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Rejection("bad_image", str(error)) from None


def storable_image(data: bytes) -> tuple[bytes, str]:
    """The image as a sample stores it, upright and without metadata, and its file suffix."""
    encoded = io.BytesIO()
    decode_image(data).save(encoded, "JPEG", quality=95)
    return encoded.getvalue(), ".jpg"
