"""Each kernel that replaces one of Kornia's, against that kernel: images a second."""

import kornia
import torch
import typer
from common import rates, save, spread

from augaudit.protocol import kernels


def pairs(n: int, side: int, device: torch.device) -> dict[str, tuple]:
    x, amount = torch.rand(n, 3, side, side, device=device), torch.rand(n, device=device) / 2 + 0.5
    factor, enhance, geometry = amount.view(-1, 1, 1, 1), kornia.enhance, kornia.geometry
    boxes = torch.tensor([[2.0, 2, side - 8, side - 8]], device=device).expand(n, -1)
    corners = geometry.bbox_generator(*boxes.T)
    radius, sigmas = -(-6 * side // 224), amount[:, None].expand(-1, 2)
    return {
        "crop": (
            lambda: kernels.resized_crop(x, boxes, side),
            lambda: geometry.crop_and_resize(x, corners, (side, side)),
        ),
        "blur": (
            lambda: kernels.gaussian_blur(x, amount, radius),
            lambda: kornia.filters.gaussian_blur2d(x, 2 * radius + 1, sigmas),
        ),
        "hue": (lambda: kernels.shift_hue_(x.clone(), factor / 8), lambda: enhance.adjust_hue(x, amount)),
        "saturation": (
            lambda: kernels.blend_(x.clone(), kernels.grey(x), factor),
            lambda: enhance.adjust_saturation_with_gray_subtraction(x, amount),
        ),
        "solarize": (lambda: kernels.solarize_(x.clone(), 0.5), lambda: enhance.solarize(x, 0.5)),
    }


def main(device: str = "cpu") -> None:
    where, rows = torch.device(device), []
    for n, side in ((512, 32), (12, 224)):
        for name, (ours, theirs) in pairs(n, side, where).items():
            found = rates({"augaudit": lambda f=ours: len(f()), "kornia": lambda f=theirs: len(f())}, where, 0.1)
            rows += [{"kernel": name, "size": side, "library": who, **spread(each)} for who, each in found.items()]
    print(save("kernels", rows, where).round(0).to_string(index=False))


if __name__ == "__main__":
    typer.run(main)
