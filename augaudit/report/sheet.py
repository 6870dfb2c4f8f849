"""Sheets of the user's images, as PNG files."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

CELL, GAP, HEADER = 96, 4, 22


def _picture(pixels: np.ndarray, width: int, height: int) -> Image.Image:
    """Enlarged without smoothing, so that people see the pixels that the network gets."""
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    return image.resize((width, height), Image.Resampling.NEAREST if image.width <= CELL else Image.Resampling.BILINEAR)


def _original(pixels: np.ndarray, aspect: float) -> Image.Image:
    width, height = (max(1, round(CELL * min(1, ratio))) for ratio in (aspect, 1 / aspect))
    return ImageOps.pad(_picture(pixels, width, height).convert("RGB"), (CELL, CELL), color="white")


def _png(rows: list[list[Image.Image]], titles: dict[int, str]) -> bytes:
    """A column with a title starts a block of its own."""
    blocks = np.cumsum([column in titles for column in range(len(rows[0]))]) - 1
    lefts = [column * (CELL + GAP) + 3 * GAP * int(block) for column, block in enumerate(blocks)]
    page = Image.new("RGB", (lefts[-1] + CELL, HEADER + len(rows) * (CELL + GAP) - GAP), "white")
    for column, title in titles.items():
        ImageDraw.Draw(page).text((lefts[column], 2), title, "#555555", ImageFont.load_default(13))
    for number, cells in enumerate(rows):
        for left, cell in zip(lefts, cells, strict=True):
            page.paste(cell, (left, HEADER + number * (CELL + GAP)))
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", "augaudit")  # by which a sheet that lies among the data is not taken for data
    page.save(file := io.BytesIO(), "PNG", pnginfo=mark)
    return file.getvalue()


def sheet(samples: dict[str, np.ndarray]) -> bytes:
    """Each row is an original, the same as the network sees it, and its views."""
    rows = [
        [_original(original, aspect), *(_picture(view, CELL, CELL) for view in views)]
        for original, aspect, views in zip(*(samples[key] for key in ("originals", "aspect", "views")), strict=True)
    ]
    return _png(rows, {0: "original", 1: f"at {samples['views'].shape[-1]} px", 2: "views"})


def ends_sheet(samples: dict[str, np.ndarray]) -> bytes:
    """Each row is an eigenfunction's lowest images, and then its highest."""
    rows = [[*map(_original, *row)] for row in zip(samples["originals"], samples["aspect"], strict=True)]
    return _png(rows, {0: "one end", len(rows[0]) // 2: "the other end"})
