"""One scale for a whole data set's 16-bit and float images."""

from collections.abc import Iterable

import numpy as np

from augaudit.data.decode import Facts

Windows = dict[str, list[list[float]]]  # by depth: the values that become black and white, for each channel
USUAL_WHITES = (1, 255, 65535)


def find_windows(facts: Iterable[Facts]) -> Windows:
    by_depth: dict[str, list[tuple[tuple[float, ...], ...]]] = {}
    for each in facts:
        if each.levels:
            by_depth.setdefault(each.depth, []).append(each.levels)
    windows = {}
    for depth, levels in by_depth.items():
        channels = max(map(len, levels))
        # Sorted and without repeats, so that the order and copies of files change nothing.
        windows[depth] = _window(np.unique([(each * 3)[:channels] for each in levels], axis=0))
    return windows


def _window(levels: np.ndarray) -> list[list[float]]:
    """From (images, channels, [least, low, high, greatest])."""
    least, greatest = levels[..., 0].min(0), levels[..., 3].max(0)
    low = np.quantile(levels[..., 1], 0.01, axis=0, method="lower")
    high = np.quantile(levels[..., 2], 0.99, axis=0, method="higher")
    low, high = np.where(high > low, low, least), np.where(high > low, high, greatest)
    black, white = low.min(), high.max()
    # Data that fills a usual range is shown as a viewer shows it, and equals its 8-bit copy.
    for usual in USUAL_WHITES:
        if least.min() >= 0 and greatest.max() <= usual and white - black >= usual / 2:
            black, white = 0, usual
            break
    # A channel that the common scale would flatten, such as a faint stain, gets its own.
    faint = (high > low) & (high - low < (white - black) / 8)
    white = white if white > black else black + 1
    return [np.where(faint, low, black).tolist(), np.where(faint, high, white).tolist()]


def to_bytes(tiles: np.ndarray, window: list[list[float]]) -> np.ndarray:
    """(N, C, H, W) as uint8."""
    black, white = np.array(window)[:, : tiles.shape[1], None, None]
    return ((tiles - black) * (255 / (white - black))).clip(0, 255).round().astype(np.uint8)
