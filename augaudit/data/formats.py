"""One file, array or PIL image as planes of pixels, upright and as a viewer shows it."""

import io
import logging
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, UnidentifiedImageError

MAX_PIXELS = 170_000_000  # just below the size at which Pillow refuses too
MAX_VALUES = 1_000_000_000  # pixels times channels and pages
# Named one by one, because Pillow hands some other formats to outside programs.
PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF")
SUFFIXES = frozenset("jpg jpeg jpe jfif png webp bmp gif tif tiff ppm pgm pbm pnm jp2 avif".split())  # noqa: SIM905
ORIENTATION = 274
OWN_MARK = b"Software\0augaudit"  # a text chunk at the start of the PNG files that we write
NOT_DATA = "a preview"

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on every interlaced file
logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # what matters is raised
Channels = tuple[int, ...] | None


@dataclass
class Raster:
    pixels: np.ndarray  # (H, W, C)
    alpha: bool = False  # the last channel is transparency
    orientation: int = 1
    shrink: float = 1.0  # how much the decoder has already reduced it
    note: str = ""


def read(item: Any, channels: Channels, enough: int | None) -> Raster:
    """The picture with at most three channels. A JPEG may come reduced, but not below `enough` pixels a side."""
    if isinstance(item, str | Path):
        with io.FileIO(item) as file:
            item = file.readall()
    if isinstance(item, Image.Image):
        raster = _from_pillow(item)
    elif not isinstance(item, bytes):
        raster = _from_array(np.asarray(item))
    elif item.startswith(b"\x89PNG"):
        raster = _from_png(item)
    elif item.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        raster = _from_tiff(item, channels)
    else:
        raster = _from_pillow(_open(item), enough)
    raster.pixels = _upright(_visible(raster, channels), raster.orientation)
    return raster


def is_preview(path: Path) -> bool:
    """Whether this is one of our own sheets of views."""
    with path.open("rb") as file:
        return OWN_MARK in file.read(200)


def _check_size(width: int, height: int, planes: int = 1) -> None:
    if width * height > MAX_PIXELS or width * height * planes > MAX_VALUES:
        raise ValueError(
            f"{width:,} × {height:,} × {planes:,} is past the limit of {MAX_PIXELS:,} pixels and {MAX_VALUES:,} values"
        )


def _open(content: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(content), formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        raise ValueError("not an image" if content else "the file is empty") from None


def _from_pillow(image: Image.Image, enough: int | None = None) -> Raster:
    _check_size(*image.size)
    width = image.width
    if enough:
        image.draft(None, (enough, enough))
    # A phone's JPEG may carry depth or gain maps as further frames; those are no animation.
    animated = image.format != "MPO" and getattr(image, "is_animated", False)
    note = "animations: the first frame is used" if animated else ""
    image.load()
    orientation = image.getexif().get(ORIENTATION, 1)  # after loading, by which Pillow has turned a TIFF itself
    alpha = image.has_transparency_data and not image.mode.startswith(("I", "F"))
    mode = "RGBA" if alpha else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode != mode and not image.mode.startswith(("I", "F")):
        image = image.convert(mode)
    return Raster(np.atleast_3d(np.asarray(image)), alpha, orientation, width / image.width, note)


def _from_png(content: bytes) -> Raster:
    """Through libpng, since Pillow keeps only the top byte of 16-bit colour."""
    if OWN_MARK in content[:200]:
        raise ValueError(NOT_DATA)
    _check_size(*struct.unpack(">II", content[16:24]))
    pixels = np.atleast_3d(imagecodecs.png_decode(content))
    raster = Raster(pixels, alpha=pixels.shape[2] in (2, 4))
    if b"eXIf" in content or b"acTL" in content:
        seen = _from_pillow(_open(content))
        raster.orientation, raster.note = seen.orientation, seen.note
    return raster


def _from_tiff(content: bytes, channels: Channels) -> Raster:
    """Pages and samples both count as channels. Reduced copies of a page do not."""
    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        series = [each for each in tiff.series if not each.keyframe.is_reduced] or tiff.series[:1]
        if not series:
            raise ValueError("a TIFF file without a page; is it truncated?")
        page = series[0].keyframe
        area = page.imagewidth * page.imagelength
        _check_size(page.imagewidth, page.imagelength, sum(each.size for each in series) // area)
        single = len(series) == 1 and series[0].size == page.size
        if single and page.bitspersample <= 8 and page.photometric not in (kinds.MINISBLACK, kinds.RGB):
            return _from_pillow(_open(content))  # palettes, CMYK and the like are pictures, not measurements
        stacks = [np.moveaxis(s.asarray(), (s.axes.index("Y"), s.axes.index("X")), (0, 1)) for s in series]
        if len({stack.shape[:2] for stack in stacks}) > 1:
            if not channels or max(channels) >= stacks[0].size // area:
                raise ValueError("its pages differ in size; take planes of the first with --channels, such as 0")
            stacks = stacks[:1]
        pixels = np.concatenate([stack.reshape(*stack.shape[:2], -1) for stack in stacks], axis=2)
        if page.photometric == kinds.MINISWHITE:
            pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
        if 1 < page.bitspersample < 8:
            pixels = pixels * np.uint8(255 // (2**page.bitspersample - 1))
        # tifffile marks the fourth channel of any array as alpha, so in its own files the mark proves nothing.
        marked = single and any(page.extrasamples) and pixels.shape[2] in (2, 4)
        alpha = marked and (_opaque(pixels) or (pixels.dtype == np.uint8 and not tiff.is_shaped))
        note = "TIFF stacks: the pages are the channels" if not single and not channels else ""
        return Raster(pixels, alpha, int(page.tags.valueof(ORIENTATION, 1)), note=note)


def _from_array(array: np.ndarray) -> Raster:
    if array.ndim not in (2, 3) or array.dtype.kind not in "buif" or not array.size:
        raise ValueError(f"expected numbers of shape (H, W), (H, W, C) or (C, H, W), got {array.dtype} {array.shape}")
    if array.ndim == 3 and array.shape[0] < array.shape[2]:
        array = array.transpose(1, 2, 0)
    pixels = np.atleast_3d(array)
    return Raster(pixels, alpha=pixels.shape[2] == 4 and _opaque(pixels))


def _opaque(pixels: np.ndarray) -> bool:
    return pixels.dtype.kind == "u" and bool(pixels[..., -1].min() == np.iinfo(pixels.dtype).max)


def _visible(raster: Raster, channels: Channels) -> np.ndarray:
    """The chosen channels, or else all of them, with transparency laid over white."""
    pixels = raster.pixels * np.uint8(255) if raster.pixels.dtype == bool else raster.pixels
    count = pixels.shape[2]
    if channels:
        if max(channels) >= count:
            raise ValueError(f"--channels asks for channel {max(channels)}, but it has only 0 to {count - 1}")
        return pixels[..., list(channels)]
    if raster.alpha and _opaque(pixels):
        return pixels[..., :-1]
    if raster.alpha:
        white = np.iinfo(pixels.dtype).max
        return (
            (white - (white - pixels[..., :-1]) * (pixels[..., -1:] / np.float32(white))).round().astype(pixels.dtype)
        )
    if count > 3:
        raise ValueError(f"it has {count} channels or pages; choose up to three, as in --channels 0,1,2")
    return pixels


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
