"""Ordinary and scientific files, each as a viewer shows it."""

import io
import struct
import tarfile

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import SHARED, needs_shared, noise, save
from PIL import Image, ImageOps

from augaudit import InputError, load_data
from augaudit.data import Budget, formats

PICTURE = noise(1, 24)[0, :16]


def read(item, channels=None):
    return formats.read(item, channels, None).pixels


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def on_white(image):
    rgba = ImageOps.exif_transpose(image).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba))[..., :3]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(kind, orientation):
    exif = Image.Exif()
    exif[formats.ORIENTATION] = orientation
    content = encoded(Image.fromarray(PICTURE), kind, exif=exif)
    assert np.array_equal(read(content), on_white(Image.open(io.BytesIO(content))))
    assert read(content).shape[:2] == ((16, 24) if orientation < 5 else (24, 16))


@pytest.mark.parametrize(
    ("mode", "kind"),
    [(mode, kind) for mode in ("1", "L", "P", "LA", "RGBA") for kind in ("PNG", "TIFF")]
    + [("P", "GIF"), ("P", "BMP"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_modes(mode, kind):
    image = Image.fromarray(noise(1, channels=4)[0])
    content = encoded((image if "A" in mode else image.convert("RGB")).convert(mode), kind)
    assert np.abs(read(content).astype(int) - on_white(Image.open(io.BytesIO(content)))).max() <= 1


@needs_shared
def test_awkward_real_files():
    with tarfile.open(SHARED / "awkward.tar.xz") as archive:
        archive.extractall(".", filter="data")
        names = [member.name for member in archive if member.isfile() and "LICENSE" not in member.name]
    for name in names:
        ours, image = read(name), Image.open(name)
        ours = ours / (np.iinfo(ours.dtype).max / 255)
        if image.mode.startswith("I"):  # Pillow's own conversion would clip these to white
            theirs = np.asarray(image)[..., None] / 257
        elif name.endswith("tbbn0g04.png"):  # its transparent level is given in 4 bits
            theirs = np.where(np.asarray(image) == 17 * image.info["transparency"], 255, np.asarray(image))[..., None]
        else:
            theirs = on_white(image)
        assert np.abs(ours - theirs).max() <= 2, name
    assert f"{len(names)} images" in load_data("awkward").about.lines[0]


def test_grey_mixed_with_colour_and_upper_case_suffixes(tmp_path):
    for number, image in enumerate(noise(24)):
        save(tmp_path / "d" / f"{number:02}.{'JPG' if number % 3 else 'PNG'}", image[..., : 3 if number else 1])
    data = load_data(tmp_path / "d")
    assert data.pixels.shape == (24, 3, 16, 16)
    assert (data.pixels[0] == noise(24)[0, ..., 0]).all()


@pytest.mark.parametrize(("suffix", "channels"), [("png", 1), ("png", 3), ("tif", 1), ("tif", 3)])
def test_a_narrow_16_bit_range_keeps_its_contrast_by_one_scale(tmp_path, suffix, channels):
    images = np.random.default_rng(0).integers(7, 45, (24, 16, 16, channels), dtype=np.uint16)
    images[0] = images[0] // 4 + 6
    for number, image in enumerate(images):
        content = imagecodecs.png_encode(image) if suffix == "png" else tiff(image.squeeze(), compression="lzw")
        (tmp_path / f"{number:02}.{suffix}").write_bytes(content)
    expected = ((images.transpose(0, 3, 1, 2) - 7.0) * 255 / 37).round()
    assert np.array_equal(load_data(tmp_path).pixels, expected)


@pytest.mark.parametrize("convert", [lambda x: x * np.uint16(257), lambda x: x / 255, np.float32, np.int64])
def test_deep_copies_of_8_bit_images_are_the_same_data(convert):
    assert load_data(convert(noise(24))).about.fingerprint == load_data(noise(24)).about.fingerprint


def test_hot_pixels_nan_and_a_faint_channel_cost_no_contrast():
    images = np.random.default_rng(0).uniform(-1, 1, (24, 64, 64, 2)) * [1000, 3]
    images[:, 0, 0], images[3, 1, 1] = 1e9, np.nan
    data = load_data(images)
    assert data.pixels[:, :2].std((0, 2, 3)) == pytest.approx([74, 74], abs=2)
    assert data.pixels[:, 2].max() == 0 and "NaN" in " ".join(data.about.lines)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("count", "write"),
    [
        (5, lambda planes: tiff(planes)),
        (4, lambda planes: tiff(planes, photometric="rgb", planarconfig="separate")),
        (4, lambda planes: tiff(planes.transpose(1, 2, 0))),
        (4, lambda planes: tiff(planes, imagej=True, metadata={"axes": "CYX"})),
        (6, lambda planes: tiff(planes.reshape(2, 3, 16, 16).transpose(0, 2, 3, 1), photometric="rgb")),
    ],
)
def test_no_channel_or_page_is_dropped_silently(count, write, depth):
    planes = noise(count, channels=1)[..., 0].astype(depth)
    with pytest.raises(ValueError, match=f"{count} channels or pages.*--channels"):
        read(write(planes))
    assert np.array_equal(read(write(planes), (3, 0)), planes[[3, 0]].transpose(1, 2, 0))
    with pytest.raises(ValueError, match=f"only 0 to {count - 1}"):
        read(write(planes), (9,))


def test_pages_of_another_size_are_named_but_a_thumbnail_is_not_a_page():
    def written(**options):
        with tifffile.TiffWriter(file := io.BytesIO()) as writer:
            writer.write(PICTURE, metadata=None)
            writer.write(PICTURE[:5, :7], metadata=None, **options)
        return file.getvalue()

    assert np.array_equal(read(written(subfiletype=1)), PICTURE)
    with pytest.raises(ValueError, match="pages differ in size"):
        read(written())
    assert np.array_equal(read(written(), (0, 1, 2)), PICTURE)


def test_photographs_are_reduced_with_antialiasing_and_keep_their_shape_on_record(tmp_path):
    for number, image in enumerate(noise(20, 300)):
        save(tmp_path / "d" / f"{number:02}.bmp", image[: 300 - 150 * (number % 2)])
    data = load_data(tmp_path / "d", budget=Budget(side=50))
    assert data.pixels.shape == (20, 3, 50, 50) and data.aspect[:2].tolist() == [1, 2]
    assert data.pixels[0].std() < noise(1).std() / 5


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF"])
def test_damaged_files_are_all_named(tmp_path, kind):
    for number, image in enumerate(noise(22, 32)):
        content = encoded(Image.fromarray(image), kind)
        (tmp_path / f"{number}.{kind}").write_bytes({5: content[: len(content) // 2], 9: b""}.get(number, content))
    with pytest.raises(InputError, match=rf"2 images cannot be read.*\n  5.{kind}: .*\n  9.{kind}: the file is empty"):
        load_data(tmp_path)
    assert len(load_data(tmp_path, skip_unreadable=True).pixels) == 20


def test_a_huge_image_is_refused_from_its_header():
    content = encoded(Image.fromarray(PICTURE), "PNG")
    with pytest.raises(ValueError, match="past the limit"):
        read(content[:16] + struct.pack(">II", 90_000, 90_000) + content[24:])


def test_postscript_is_not_handed_to_an_interpreter():
    with pytest.raises(ValueError, match="not an image"):
        read(encoded(Image.fromarray(PICTURE), "EPS"))
