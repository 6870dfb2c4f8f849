"""From one image to its reduced tiles. This is the work that the cache keeps, and that runs in parallel."""

import json
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from augaudit.data import formats

VERSION = 1  # raise it when decoded pixels change


@dataclass(frozen=True)
class Decoding:
    side: int  # the most pixels kept along each axis
    tile: int | None = None
    channels: formats.Channels = None


class Facts(NamedTuple):
    """What is known of a decoded image besides its pixels."""

    shape: tuple[int, int, int, int]  # tiles, channels, height, width
    dtype: str
    depth: str  # "8-bit", or "integer" or "float" for values that still need a scale
    height: int
    width: int
    aspect: float
    levels: tuple[tuple[float, ...], ...]  # for deep images, each channel's least, low, high and greatest value
    note: str

    # Most images of a source have the same facts, so both directions are remembered.
    @lru_cache(256)  # noqa: B019
    def to_json(self) -> str:
        return json.dumps(self)

    @staticmethod
    @lru_cache(256)
    def from_json(text: str) -> "Facts":
        shape, *rest = json.loads(text)
        return Facts(tuple(shape), *rest)


def reduce(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resize (H, W, C), bilinear and antialiased. Deep images become float32."""
    if pixels.shape[:2] == (height, width):
        return pixels
    whole = pixels.dtype == np.uint8 and pixels.shape[2] == 3
    planes = [pixels] if whole else np.moveaxis(pixels if pixels.dtype == np.uint8 else pixels.astype("f4"), 2, 0)
    resized = (Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])


def _starts(length: int, tile: int) -> list[int]:
    """The last tile moves back to end at the edge, so no pixel is lost."""
    return [*range(0, length - tile, tile), length - tile]


def decode(item: Any, options: Decoding) -> tuple[str, bytes]:
    raster = formats.read(item, options.channels, None if options.tile else 2 * options.side)
    pixels = raster.pixels
    depth = "8-bit" if pixels.dtype == np.uint8 else "float" if pixels.dtype.kind == "f" else "integer"
    if depth == "float" and not (finite := np.isfinite(pixels)).all():
        pixels = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0)
        raster.note = "images with NaN or infinite values: those count as the darkest"

    full_height, full_width = pixels.shape[:2]
    height, width = (min(length, options.tile or length) for length in (full_height, full_width))
    kept = min(height, options.side), min(width, options.side)
    tiles = np.array(
        [
            reduce(pixels[top : top + height, left : left + width], *kept).transpose(2, 0, 1)
            for top in _starts(full_height, height)
            for left in _starts(full_width, width)
        ],
        order="C",
    )
    # A grey picture saved as colour is the same picture.
    if tiles.shape[1] == 3 and tiles[:, 0].tobytes() == tiles[:, 1].tobytes() == tiles[:, 2].tobytes():
        tiles = tiles[:, :1]
    levels: tuple[tuple[float, ...], ...] = ()
    if depth != "8-bit":
        ordered = np.sort(tiles.swapaxes(0, 1).reshape(tiles.shape[1], -1))
        skip = ordered.shape[1] // 1000  # hot and dead pixels
        levels = tuple(map(tuple, ordered[:, [0, skip, -1 - skip, -1]].tolist()))
    size = round(full_height * raster.shrink), round(full_width * raster.shrink)
    facts = Facts(tiles.shape, tiles.dtype.str, depth, *size, width / height, levels, raster.note)
    return facts.to_json(), tiles.tobytes()


def decode_all(items: list[Any], options: Decoding) -> list[tuple[str, bytes] | str]:
    """Each item decoded, or the reason why it cannot be."""
    results: list[tuple[str, bytes] | str] = []
    with warnings.catch_warnings(action="ignore"):  # Pillow warns of odd metadata, and of sizes within our limit
        for item in items:
            try:
                results.append(decode(item, options))
            except MemoryError:
                raise
            except Exception as error:  # decoders raise all kinds of error on a damaged file
                reason = getattr(error, "strerror", None) or str(error)
                results.append(reason if type(error) is ValueError else f"damaged or truncated ({reason})")
    return results
