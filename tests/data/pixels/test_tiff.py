from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings, strategies as st
from PIL import Image, ImageCms, ImageOps

from pcsearch.data.pixels import UnreadableImageError, decode
from tests.helpers import tissue

PATH = Path("a.tif")
RGB = tissue(0, spot=(5, 20))[:40, :52]
OTHER_FIELD = tissue(1)[:40, :52]
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
PLANES = np.moveaxis(RGB, 2, 0)
PROPERTY = settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])

# The type, and the stored values of black and white.
DEPTHS = [
    ("u1", 0, 255),
    ("u2", 0, 1023),
    ("u2", 0, 4095),
    ("u2", 0, 65535),
    ("u4", 0, 2**24 - 1),
    ("u4", 0, 2**32 - 1),
    ("i1", -128, 127),
    ("i2", 0, 4095),
    ("i2", 0, 32767),
    ("i2", -32768, 32767),
    ("i4", -(2**31), 2**31 - 1),
    ("f2", 0, 1),
    ("f4", 0, 1),
    ("f4", 0, 255),
    ("f8", 0, 65535),
]
storages = st.fixed_dictionaries(
    {
        "compression": st.sampled_from([None, "lzw", "zlib", "packbits", "zstd", "lzma"]),
        "tile": st.sampled_from([None, (16, 16), (32, 48)]),
        "rowsperstrip": st.sampled_from([None, 1, 7]),
    }
)
containers = st.fixed_dictionaries({"byteorder": st.sampled_from("<>"), "bigtiff": st.booleans()})


def worst_error(expected, path=PATH):
    pixels, size = decode(path)
    assert pixels.dtype == np.uint8 and pixels.shape == (*expected.shape[:2], 3)
    assert size == (expected.shape[1], expected.shape[0])
    return np.abs(pixels.astype(int) - np.atleast_3d(expected)).max()


def refusal():
    with pytest.raises(UnreadableImageError) as raised:
        decode(PATH)
    return str(raised.value)


def stored_as(pixels, depth):
    kind, black, white = depth
    values = black + pixels / 255 * (white - black)
    return (values if kind[0] == "f" else np.rint(values)).astype(kind)


def in_colour_model(model, depth):
    """The samples, tifffile's options for them, and the pixels that they stand for."""
    alpha = np.full(GREY.shape, 255)
    alpha[:10], alpha[10:20] = 0, 128
    opacity = alpha[..., None] / 255
    on_glass = RGB * opacity + 255 * (1 - opacity)
    if model == "palette":
        image = Image.fromarray(RGB).quantize()
        colours = np.reshape(image.getpalette(), (256, 3)).T.astype(np.uint16) * 257
        options = {"photometric": "palette", "colormap": colours}
        return np.asarray(image), options, np.asarray(image.convert("RGB"))
    if model == "cmyk":
        ink = stored_as(np.dstack([255 - RGB, 0 * GREY]), DEPTHS[0 if depth[0] == "u1" else 3])
        return ink, {"photometric": "separated"}, RGB
    samples, photometric, extra, expected = {
        "rgb": (RGB, "rgb", [], RGB),
        "grey": (GREY, "minisblack", [], GREY),
        "negative": (255 - GREY, "miniswhite", [], GREY),
        "three greys": (RGB, "minisblack", ["unspecified"] * 2, RGB),
        "grey, alpha": (np.dstack([GREY, 255 + 0 * alpha]), "minisblack", ["unassalpha"], GREY),
        "alpha": (np.dstack([RGB, alpha]), "rgb", ["unassalpha"], on_glass),
        "premultiplied": (np.dstack([RGB * opacity, alpha]), "rgb", ["assocalpha"], on_glass),
        "padded": (np.dstack([RGB, alpha]), "rgb", ["unspecified"], RGB),
    }[model]
    if model == "negative" and depth[2] not in (1, 255, 4095):
        depth = ("u2", 0, 65535)
    if "alpha" in model and depth[1] < 0:
        depth = DEPTHS[0]  # a signed alpha that is all opaque does not show where its zero is
    options = {"photometric": photometric, "extrasamples": extra}
    return stored_as(samples, depth), options, expected


@PROPERTY
@given(
    model=st.sampled_from(
        [
            *("rgb", "grey", "negative", "three greys", "palette", "cmyk"),
            *("grey, alpha", "alpha", "premultiplied", "padded"),
        ]
    ),
    depth=st.sampled_from(DEPTHS),
    planes=st.sampled_from(["contig", "separate"]),
    preview=st.sampled_from([None, "first", "parent", "last", "unmarked first", "unmarked last"]),
    orientation=st.integers(1, 8),
    shaped=st.booleans(),
    storage=storages,
    container=containers,
)
def test_any_layout_of_one_field_decodes_to_its_source(
    model, depth, planes, preview, orientation, shaped, storage, container
):
    samples, options, expected = in_colour_model(model, depth)
    if samples.ndim == 3:
        options["planarconfig"] = planes
        if planes == "separate":
            samples = np.moveaxis(samples, 2, 0)
    expected = Image.fromarray(np.rint(expected).astype(np.uint8))
    small = np.asarray(expected.resize((26, 20)))
    place = (preview or "").removeprefix("unmarked ")
    marking = {"subfiletype": int(place == preview)}
    with tifffile.TiffWriter(PATH, shaped=shaped, **container) as file:
        if place in ("first", "parent"):
            file.write(small, subifds=int(place == "parent"), **marking)
        file.write(samples, extratags=[(274, "H", 1, orientation)], **options, **storage)
        if place == "last":
            file.write(small, **marking)
    expected.getexif()[274] = orientation
    assert worst_error(np.asarray(ImageOps.exif_transpose(expected))) <= 1


@PROPERTY
@given(
    flavour=st.sampled_from(["ome", "imagej", "shaped", "plain"]),
    axis=st.sampled_from("CZT"),
    count=st.integers(2, 5),
    depth=st.sampled_from([DEPTHS[0], DEPTHS[2], DEPTHS[3], DEPTHS[12]]),
    storage=storages,
    byteorder=st.sampled_from("<>"),
)
def test_pages_are_colour_channels_or_are_refused_as_what_they_are(
    flavour, axis, count, depth, storage, byteorder
):
    planes = stored_as(np.moveaxis(np.dstack([RGB, OTHER_FIELD]), 2, 0)[:count], depth)
    tifffile.imwrite(
        PATH,
        planes,
        photometric="minisblack",
        ome=flavour == "ome",
        imagej=flavour == "imagej",
        metadata=None if flavour == "plain" else {"axes": f"{axis}YX"},
        byteorder=byteorder,
        **storage,
    )
    if flavour == "plain":
        assert f"holds {count} images of 52×40, and does not say" in refusal()
    elif (axis, count) == ("C", 3):
        assert worst_error(RGB) == 0
    else:
        cause = {"C": f"{count} channels", "Z": f"z-stack of {count}", "T": f"series of {count}"}
        assert cause[axis] in refusal()


def lut(*colour):
    return (np.array(colour)[:, None] * np.arange(256)).astype(np.uint8)


def write_channels(planes, flavour, **metadata):
    options = {"ome": flavour == "ome", "imagej": flavour == "imagej", "photometric": "minisblack"}
    tifffile.imwrite(PATH, planes, metadata={"axes": "CYX"} | metadata, **options)


@pytest.mark.parametrize(
    ("flavour", "order", "metadata"),
    [
        ("ome", [2, 1, 0], {"Channel": {"Name": ["Blue", "Green", "Red"]}}),
        ("ome", [1, 2, 0], {"Channel": {"Name": ["BF_G", "BF_B", "BF_R"]}}),
        ("ome", [2, 0, 1], {"Channel": {"Color": [65535, -16776961, 16711935]}}),
        ("ome", [0, 1, 2], {"Channel": {"Name": ["Channel 1", "Channel 2", "Channel 3"]}}),
        ("imagej", [2, 1, 0], {"LUTs": [lut(0, 0, 1), lut(0, 1, 0), lut(1, 0, 0)]}),
        ("imagej", [0, 1, 2], {"Labels": [f"c:{n}/3 - case 12.czi #1" for n in (1, 2, 3)]}),
        ("imagej", [0, 1, 2], {"Labels": ["Red", "Green", "Blue"], "axes": "ZYX"}),
    ],
)
def test_names_and_colours_give_the_order_of_channels(flavour, order, metadata):
    write_channels(PLANES[order], flavour, **metadata)
    assert worst_error(RGB) == 0


@pytest.mark.parametrize(
    ("flavour", "metadata", "cause"),
    [
        ("ome", {"Channel": {"Name": ["DAPI", "FITC", "Cy5"]}}, "(DAPI, FITC, Cy5) are fluor"),
        ("ome", {"Channel": {"Name": ["CD3", "CD4", "CD8"]}}, "fluorescence or stains"),
        ("ome", {"Channel": {"ContrastMethod": ["Fluorescence"] * 3}}, "fluorescence"),
        ("imagej", {"LUTs": [lut(0, 1, 1), lut(1, 0, 1), lut(1, 1, 0)]}, "colours other than"),
    ],
)
def test_three_channels_that_are_not_colours_are_refused(flavour, metadata, cause):
    write_channels(PLANES, flavour, **metadata)
    assert cause in refusal()


def test_one_channel_of_an_image_that_spans_files_is_refused():
    write_channels(PLANES, "ome")
    xml = tifffile.tiffcomment(PATH)
    tifffile.imwrite(PATH, PLANES[0], description=xml, metadata=None)
    assert "only one of its image's 3 channels" in refusal()


def test_a_stack_behind_one_page_is_refused():
    stack = np.stack([RGB, OTHER_FIELD])
    tifffile.imwrite(PATH, stack, imagej=True, truncate=True, metadata={"axes": "ZYXS"})
    assert "z-stack of 2" in refusal()
    tifffile.imwrite(PATH, stack, volumetric=True, tile=(1, 16, 16))
    assert "z-stack of 2" in refusal()


@pytest.mark.parametrize("second", [OTHER_FIELD, OTHER_FIELD[:30, :30]])
def test_a_second_field_is_not_dropped(second):
    Image.fromarray(RGB).save(PATH, save_all=True, append_images=[Image.fromarray(second)])
    assert "each field of view" in refusal()


@pytest.mark.parametrize("layout", ["subifds", "pages", "one level", "aperio"])
def test_a_slide_is_not_a_field(layout):
    slide = cv2.resize(RGB, (512, 384))
    steps = {"one level": [2], "aperio": [8]}.get(layout, [2, 4])
    with tifffile.TiffWriter(PATH, ome=layout == "subifds") as file:
        first = {"subifds": {"subifds": 2}, "aperio": {"description": "Aperio Image Library"}}
        file.write(slide, tile=(128, 128), **first.get(layout, {}))
        for step in steps:
            file.write(slide[::step, ::step], tile=(128, 128), subfiletype=int(layout != "pages"))
    assert "whole-slide" in refusal()


@pytest.mark.parametrize("bits", [1, 2, 4, 10, 12, 14])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_packed_depths_are_scaled_as_they_say(bits, photometric):
    white = 2**bits - 1
    levels = np.rint(GREY / 255 * min(white, 900)).astype(np.uint8 if bits < 8 else np.uint16)
    # Packed by hand, because not every build of imagecodecs can write these.
    bit_planes = (levels[..., None] >> np.arange(bits)[::-1]) & 1
    packed = np.packbits(bit_planes.reshape(len(levels), -1), axis=1)
    tifffile.imwrite(PATH, packed, photometric=photometric, metadata=None)
    with tifffile.TiffFile(PATH, mode="r+") as file:
        file.pages.first.tags["BitsPerSample"].overwrite(bits)
        file.pages.first.tags["ImageWidth"].overwrite(levels.shape[1])
    expected = levels / white * 255
    assert worst_error(expected if photometric == "minisblack" else 255 - expected) <= 0.51


def test_a_dark_deep_image_stays_dark_where_the_file_shows_its_depth():
    dark = RGB // 6
    tifffile.imwrite(PATH, dark.astype(np.uint16) * 257)
    assert worst_error(dark) == 0
    twelve_bits = stored_as(dark, ("u2", 0, 4095))
    tifffile.imwrite(PATH, twelve_bits, extratags=[(281, "H", 3, [4095] * 3)])
    assert worst_error(dark) == 0
    tifffile.imwrite(PATH, twelve_bits, ome=True, metadata={"SignificantBits": 12})
    assert worst_error(dark) == 0


@pytest.mark.parametrize("compression", ["jpeg", "jpeg2000", "webp", "png", "jpegxl"])
@pytest.mark.parametrize("tile", [None, (32, 32)])
def test_image_codecs(compression, tile):
    tifffile.imwrite(PATH, RGB, compression=compression, tile=tile)
    assert np.abs(decode(PATH)[0].astype(int) - RGB).mean() < 6


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg2000"])
def test_ycbcr(compression):
    ycbcr = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
    tifffile.imwrite(PATH, ycbcr, photometric="ycbcr", subsampling=(1, 1), compression=compression)
    assert worst_error(RGB) <= 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_subsampled_ycbcr(orientation):
    image = Image.fromarray(RGB).resize((26, 20)).resize((52, 40), Image.Resampling.NEAREST)
    ycbcr = np.asarray(image.convert("YCbCr"))
    pairs = np.dstack([ycbcr[:, ::2, 0], ycbcr[:, 1::2]])  # two brightnesses share one colour
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite(PATH, ycbcr, photometric="ycbcr", subsampling=(1, 1), extratags=tags)
    with tifffile.TiffFile(PATH, mode="r+") as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 1))
        file.filehandle.seek(file.pages.first.dataoffsets[0])
        file.filehandle.write(pairs.tobytes())
    image.getexif()[274] = orientation
    assert worst_error(np.asarray(ImageOps.exif_transpose(image))) <= 4


def test_lab():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    ImageCms.profileToProfile(Image.fromarray(RGB), *profiles, outputMode="LAB").save(PATH)
    assert np.abs(decode(PATH)[0].astype(int) - RGB).mean() < 2


@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("overshoot", [1.02, 1.4])
def test_floats_past_their_white_are_not_darkened(white, overshoot):
    samples = (RGB / RGB.max() * white * overshoot).astype(np.float32)
    tifffile.imwrite(PATH, samples, photometric="rgb")
    assert worst_error(RGB) <= 6


@pytest.mark.parametrize(("value", "becomes"), [(np.nan, 255), (np.inf, 255), (-np.inf, 0)])
@pytest.mark.parametrize("white", [1, 255, 4095])
@pytest.mark.filterwarnings("error")
def test_pixels_that_are_not_numbers_harm_no_others(value, becomes, white):
    samples, expected = stored_as(RGB, ("f4", 0, white)), RGB.copy()
    samples[:4], expected[:4] = value, becomes
    tifffile.imwrite(PATH, samples, photometric="rgb")
    assert worst_error(expected) == 0


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.full((8, 8), np.nan, np.float32), {}, "not numbers"),
        (((RGB - RGB.mean()) / RGB.std()).astype(np.float32), {"photometric": "rgb"}, "normalised"),
        (GREY.astype(np.complex64), {}, "complex"),
        (GREY, {"photometric": "cfa"}, "colour model, CFA"),
        (np.dstack([RGB, RGB]), {"photometric": "rgb", "planarconfig": "contig"}, "6 channels"),
    ],
)
def test_what_is_not_a_picture_is_refused_with_its_cause(samples, options, cause):
    tifffile.imwrite(PATH, samples, **options)
    assert cause in refusal()


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
@pytest.mark.parametrize("as_pages", [False, True])
def test_a_file_cut_anywhere_is_refused_or_whole(compression, as_pages):
    if as_pages:
        options = {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}}
        tifffile.imwrite(PATH, PLANES, compression=compression, **options)
    else:
        tifffile.imwrite(PATH, RGB, compression=compression, rowsperstrip=16)
    whole, data = decode(PATH)[0], PATH.read_bytes()
    for length in np.linspace(4, len(data) - 1, 40).astype(int):
        PATH.write_bytes(data[:length])
        try:
            assert np.array_equal(decode(PATH)[0], whole)
        except UnreadableImageError as error:
            assert "truncated" in str(error)


def test_a_huge_image_is_refused_from_its_header():
    tifffile.imwrite(PATH, RGB, compression="zlib", metadata=None)
    with tifffile.TiffFile(PATH, mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(2_000_000)
    assert "50 megapixels" in refusal()
