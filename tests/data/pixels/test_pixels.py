import os
import struct
import zlib
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from pcsearch import Data, check
from pcsearch.data.pixels import UnreadableImageError, decode, is_image_name, scanning
from tests.helpers import save, tissue, write_images

RGB = tissue(0, spot=(5, 30))
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)


def difference(name, expected):
    pixels = decode(Path(name))[0]
    assert pixels.dtype == np.uint8 and pixels.shape == (*expected.shape[:2], 3)
    return np.abs(pixels.astype(int) - np.atleast_3d(expected)).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *((name, "RGB") for name in ("a.JPG", "a.jpeg", "a.Png", "a.TIF", "a.bmp", "lâmina.webp")),
        *((name, "RGB") for name in ("a.jfif", "a.jp2", "a.j2k", "a.gif", "a.ppm", "a.avif")),
        ("a.pgm", "L"),
        ("a.jp2", "RGBA"),
        ("a.jpg", "CMYK"),
        ("a.tiff", "CMYK"),
        ("a.png", "RGBA"),
        ("a.png", "P"),
        ("a.png", "L"),
        ("a.png", "LA"),
    ],
)
def test_formats_and_colour_modes(name, mode):
    image = Image.fromarray(RGB)
    save(name, image.quantize() if mode == "P" else image.convert(mode))
    assert is_image_name(name)
    assert difference(name, GREY if mode.startswith("L") else RGB) < 8


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_deep_files_are_scaled_by_the_bits_they_use(name, bits, channels):
    expected = GREY if channels == 1 else RGB
    samples = np.rint(np.atleast_3d(expected)[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16)
    samples[0, 0] = 65535  # a hot pixel
    if channels == 4:
        samples = np.dstack([samples, np.full(GREY.shape, 65535, np.uint16)])
    cv2.imwrite(name, samples)
    assert difference(name, expected) < 1


@pytest.mark.parametrize("white", [1, 255])
def test_floating_point_tiff(white):
    save("a.tif", (GREY / 255 * white).astype(np.float32))
    assert difference("a.tif", GREY) < 1


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_transparent_is_white_glass(kind):
    samples = np.zeros((64, 64, 4), kind)
    samples[32:, :, 3] = np.iinfo(kind).max
    cv2.imwrite("a.png", samples)
    assert difference("a.png", np.repeat([255, 0], 32 * 64).reshape(64, 64)) == 0


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_rotation(name, orientation):
    image = Image.fromarray(RGB[:40])
    image.getexif()[0x0112] = orientation
    save(name, RGB[:40], exif=image.getexif().tobytes())
    expected = ImageOps.exif_transpose(image)
    assert difference(name, np.asarray(expected)) < 8
    assert decode(Path(name))[1] == expected.size


def exif_of(*entries):
    """Each entry is a tag, a type, a count and four bytes of value."""
    table = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + table + bytes(4)


TURNED = (274, 3, 1, b"\6")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
@pytest.mark.parametrize(
    ("exif", "turns"),
    [
        (exif_of(TURNED, (282, 2, 3, b"72")), -1),  # a resolution as text
        (exif_of((271, 11, 1, bytes(4)), TURNED), -1),  # a maker as a number
        (exif_of(TURNED, (282, 1, 1, b"H"), (296, 3, 1, b"\2")), -1),  # a resolution as a byte
        (exif_of(TURNED, (34665, 4, 1, b"\xff\xff\xff")), -1),  # a pointer to nowhere
        (exif_of((274, 2, 3, b"up")), 0),
        (b"Exif\0\0nonsense", 0),
    ],
    ids=range(6),
)
def test_mistyped_exif_does_no_harm(name, exif, turns):
    save(name, RGB[:40], exif=exif)
    assert difference(name, np.rot90(RGB[:40], turns)) < 8


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.webp"])
def test_a_large_profile_or_text_does_no_harm(name):
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "edited " * 500_000, zip=True)
    save(name, RGB, icc_profile=bytes(3_000_000), pnginfo=text)
    assert difference(name, RGB) < 8


@pytest.mark.parametrize("name", ["a.jp2", "a.ppm"])
def test_other_deep_formats_keep_their_low_bits(name):
    samples = np.rint(RGB / 255 * 4095).astype(np.uint16)
    if name == "a.ppm":
        cv2.imwrite(name, samples[..., ::-1])
    else:
        Path(name).write_bytes(imagecodecs.jpeg2k_encode(samples))
    assert difference(name, RGB) == 0


def test_an_alpha_channel_left_at_zero_hides_nothing():
    save("a.png", np.dstack([RGB, np.zeros_like(GREY)]))
    assert difference("a.png", RGB) == 0


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.webp"])
def test_an_animation_is_not_its_first_frame(name):
    save(name, RGB, save_all=True, append_images=[Image.fromarray(tissue(1))])
    with pytest.raises(UnreadableImageError, match="several frames"):
        decode(Path(name))


@pytest.mark.parametrize(
    ("name", "cause"), [("a.heic", "heic format is not supported"), ("a.jpg", "not a JPEG")]
)
def test_what_cannot_be_read_is_refused_aloud(name, cause):
    Path(name).write_text("BMI and other notes on the patients")
    assert is_image_name(name) and cause in str(scanning.scan([Path(name)])[0])


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "jp2", "ppm"])
def test_names_that_are_not_utf8(ending, monkeypatch):
    path = Path(os.fsdecode(b"l\xe2mina." + ending.encode()))
    try:
        save(f"a.{ending}", cv2.resize(RGB, (1000, 900)))
        Path(f"a.{ending}").rename(path)
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    monkeypatch.setenv("PCSEARCH_CACHE", os.fsdecode(b"cach\xe9"))
    for _ in ("decoded", "remembered"):
        (image,) = scanning.scan([path])
        assert np.abs(image.pixels(224).astype(int) - cv2.resize(RGB, (224, 224))).mean() < 3


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (900, 500)])
def test_any_size_keeps_its_colour(size):
    save("a.png", Image.new("RGB", size, (200, 100, 150)))
    assert np.array_equal(
        scanning.read_pixels(Path("a.png"), 224), np.full((224, 224, 3), (200, 100, 150))
    )


@pytest.mark.parametrize(
    "name",
    [f"a.{ending}" for ending in ("jpg", "png", "tif", "bmp", "webp", "jp2", "gif", "ppm", "avif")],
)
def test_a_truncated_file_is_refused(name):
    save(name, RGB)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(UnreadableImageError, match="truncated"):
        decode(Path(name))


@pytest.mark.parametrize("side", [8_000, 12_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(side):
    save("a.png", RGB)
    data = bytearray(Path("a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("a.png").write_bytes(data)
    with pytest.raises(UnreadableImageError, match=r"50 megapixels.*fields of view"):
        decode(Path("a.png"))


def test_every_bad_file_is_named_in_one_message_and_can_be_skipped():
    table = write_images("data") / "labels.csv"
    Path("data/normal/000.png").write_bytes(Path("data/normal/000.png").read_bytes()[:900])
    Path("data/normal/001.png").write_bytes(b"")
    Path("data/cancer/002.png").unlink()
    Path("data/slide.svs").write_bytes(b"II*\0")
    table.write_text(table.read_text() + "slide.svs,cancer,900\n")
    (message,) = check("data").problems.errors
    for named in ("000.png: truncated", "001.png: empty", "002.png: missing", "svs: a whole-slide"):
        assert named in message
    assert len(check(Data(path="data", skip_unreadable=True)).require_usable().names) == 27


def test_a_large_file_is_decoded_once_until_it_changes(monkeypatch):
    path, calls = Path("a.jpg"), []
    monkeypatch.setattr(scanning, "decode", lambda *a, **k: calls.append(1) or decode(*a, **k))
    save(path, cv2.resize(RGB, (1200, 900)))
    first, again = scanning.scan([path]) + scanning.scan([path])
    pixels = again.pixels(224)
    assert len(calls) == 1 and (again.digest, again.size) == (first.digest, (1200, 900))
    assert np.array_equal(pixels, scanning.read_pixels(path, 224))
    save(path, cv2.resize(tissue(1), (1200, 900)))
    assert scanning.scan([path])[0].digest != first.digest


def test_a_scan_tells_a_mask_from_tissue_and_a_format_from_an_ending():
    save("mask.jpg", np.uint8(GREY > 200) + np.uint8(GREY > 100), format="PNG")
    save("tissue.png", RGB, format="JPEG")
    for _ in ("decoded", "remembered"):
        mask, field = scanning.scan([Path("mask.jpg"), Path("tissue.png")])
        assert (mask.format, mask.colours) == ("PNG", 3)
        assert (field.format, field.colours) == ("JPEG", 256)
