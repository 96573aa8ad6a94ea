"""Pillow's settings for a whole process. Only edge-agoe's own programs may change them."""

import warnings

from PIL import Image, ImageFile


def configure() -> None:
    # `decode` has a higher limit of its own, and checks it before any pixel is decoded.
    Image.MAX_IMAGE_PIXELS = None
    # A decoder waits for the interpreter's lock after each block of a file.
    ImageFile.MAXBLOCK = 2**20
    # Odd metadata is normal on trail cameras, and a ranger can do nothing about it.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
