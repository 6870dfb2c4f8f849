"""What several test modules need."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real images are not beside the checkout")


def noise(count, side=16, channels=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, side, side, channels), dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(path, **options)
    return path


def make_folder(root, folders, each=12, seed=0, side=16):
    """`each` different images in every named folder."""
    images = noise(len(folders) * each, side, seed=seed)
    for number, image in enumerate(images):
        save(root / folders[number // each] / f"{number:03}.png", image)
    return root


def command(*words):
    return [sys.executable, "-m", "augaudit", *map(str, words)]


def run_command(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, **options)
