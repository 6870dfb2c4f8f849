"""A sheet of sample views: each row is an original, the same as the network sees it, and its views."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

CELL, GAP, HEADER = 96, 4, 22


def _picture(pixels: np.ndarray, width: int, height: int) -> Image.Image:
    """Enlarged without smoothing, so that people see the pixels that the network gets."""
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0))
    return image.resize((width, height), Image.Resampling.NEAREST if image.width <= CELL else Image.Resampling.BILINEAR)


def sheet(samples: dict[str, np.ndarray]) -> bytes:
    """As a PNG file."""
    rows, columns, _, size, _ = samples["views"].shape
    lefts = [column * (CELL + GAP) + 3 * GAP * min(column, 2) for column in range(columns + 1)]
    page = Image.new("RGB", (lefts[-1] + CELL, HEADER + rows * (CELL + GAP) - GAP), "white")
    for left, title in zip(lefts, ("original", f"at {size} px", "views"), strict=False):
        ImageDraw.Draw(page).text((left, 2), title, "#555555", ImageFont.load_default(13))
    for row, (original, aspect, views) in enumerate(
        zip(*(samples[k] for k in ("originals", "aspect", "views")), strict=True)
    ):
        width, height = (max(1, round(CELL * min(1, ratio))) for ratio in (aspect, 1 / aspect))
        cells = [ImageOps.pad(_picture(original, width, height), (CELL, CELL), color="white")]
        for left, cell in zip(lefts, cells + [_picture(view, CELL, CELL) for view in views], strict=True):
            page.paste(cell, (left, HEADER + row * (CELL + GAP)))
    mark = PngImagePlugin.PngInfo()
    mark.add_text("Software", "augaudit")  # by which a sheet that lies among the data is not taken for data
    page.save(file := io.BytesIO(), "PNG", pnginfo=mark)
    return file.getvalue()
