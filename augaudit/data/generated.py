"""The built-in data set: a patch of texture gives the class; its colours, place, size and background are nuisance."""

import numpy as np

CLASSES = ("horizontal", "vertical", "checks", "dots", "rings", "lattice")


def textures(count: int = 6000, side: int = 32, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """uint8 images (count, side, side, 3) and their class names. Crops, flips and colour changes keep the class."""
    rng = np.random.default_rng(seed)

    def uniform(low: float, high: float, channels: int = 1) -> np.ndarray:
        return rng.uniform(low, high, (count, 1, 1, channels)).astype(np.float32)

    down, across = (np.mgrid[:side, :side, :1][:2].astype(np.float32) + 0.5) / side
    y, x = down - uniform(0.3, 0.7), across - uniform(0.3, 0.7)
    tilt, pitch = uniform(-0.2, 0.2), 2 * np.pi * uniform(3.5, 6)
    u, v = (pitch * (x + tilt * y) + uniform(0, 7), pitch * (y - tilt * x) + uniform(0, 7))
    waves = (
        np.sin(v),
        np.sin(u),
        2 * np.sin(u) * np.sin(v),
        np.sin(u) + np.sin(v) - 0.8,
        np.sin(pitch * np.hypot(x, y)),
        np.maximum(np.sin((u + v) / 2), np.sin((u - v) / 2)) * 3 - 2.4,
    )
    labels = np.arange(count) % len(CLASSES)
    wave = np.choose(labels[:, None, None, None], waves).clip(-0.5, 0.5)

    # The two colours of the texture differ in brightness by little, and in hue by any amount.
    tint = uniform(-0.25, 0.25, 3)
    ink = uniform(0.08, 0.2) * np.sign(uniform(-1, 1)) + tint - tint.mean(3, keepdims=True)
    patch = uniform(0.15, 0.85, 3) + wave * ink
    background = uniform(0, 1, 3) + x * uniform(-0.4, 0.4, 3) + y * uniform(-0.4, 0.4, 3)
    inside = ((uniform(0.3, 0.5) - np.hypot(x, y)) * side / 2).clip(0, 1)
    images = background + inside * (patch - background) + rng.standard_normal(background.shape, np.float32) * 0.02
    return (images.clip(0, 1) * 255).round().astype(np.uint8), np.array(CLASSES)[labels]
