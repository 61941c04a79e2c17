"""What is cut from a slide, and how it is labelled."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile

from pcsearch import InputError
from tests.data.slides import annotate, area, picture, write_dicom, write_slide, write_tiff
from tests.data.test_slides import tile

TISSUE = 24  # tiles


def labels(**options):
    return Counter(row.get("label", "") for row in tile(annotations="annotations", **options))


@pytest.mark.parametrize("tint", [(1, 1, 1), (0.98, 0.95, 0.86), (0.9, 0.95, 1), (1, 0.95, 1)])
@pytest.mark.parametrize("strength", [1, 1 / 8])
def test_tissue_is_told_from_the_slides_own_glass(tint, strength):
    pixels = picture().astype(float)
    pixels[:384] = 243 * (pixels[:384] / 243) ** strength
    pixels *= tint
    pixels[:, 640:] = 255
    assert len(tile(write_tiff("a.tif", pixels.astype(np.uint8)))) == TISSUE


@pytest.mark.parametrize(
    "ink",
    [(40, 150, 70), (30, 80, 190), (210, 30, 40), (25, 25, 25), (240, 150, 20), (90, 20, 140)],
)
def test_ink_of_any_colour_is_left_out_on_glass_and_on_tissue(ink):
    pixels = picture()
    pixels[256:320] = pixels[256:320] * (np.array(ink) / 255)
    assert len(tile(write_tiff("a.tif", pixels))) == TISSUE - 6


def test_a_resolution_is_read_from_ome_and_doubted_where_no_scanner_has_it(cli):
    stated = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    write_tiff("slides/a.ome.tif", picture(), mpp=None, metadata=stated)
    write_tiff("slides/b.tif", picture(), mpp=0.05)
    with pytest.raises(InputError, match=r"b\.tif: states 0\.05"):
        tile()
    code, _, said = cli("tile", "slides", "--size", 64, "--slide-mpp", 0.5)
    assert code == 0 and said.count(f"at 0.5 µm a pixel: {TISSUE} tiles") == 2


@pytest.mark.parametrize(
    ("name", "pictures", "options", "cause"),
    [
        ("a.ome.tif", [picture().transpose(2, 0, 1)], {"photometric": "minisblack"}, "channels"),
        ("a.ome.tif", [picture(), picture(1)[:400]], {}, "2 regions"),
        ("a.tif", [picture(), picture(1)], {}, "2 regions"),
        ("a.ome.tif", [np.stack([picture()] * 2)], {"metadata": {"axes": "ZYXS"}}, "depths"),
        ("a.tif", [picture().astype(np.uint16)], {}, "16 bits"),
        ("a.tif", [picture()], {"compression": "jpegxl"}, "not a slide that OpenSlide reads"),
    ],
)
def test_a_slide_that_would_be_misread_is_refused_with_the_cause(name, pictures, options, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        tile(write_tiff(name, *pictures, **options))
    assert "damaged" not in str(refusal.value)


def test_pixels_that_are_not_square_and_a_file_that_is_cut_short_are_refused():
    options = {"tile": (128, 128), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite("a.tif", picture(), resolution=(2e4, 4e4), **options)
    with pytest.raises(InputError, match=r"0\.5 by 0\.25"):
        tile("a.tif")
    file = Path(write_tiff("b.tif", picture()))
    file.write_bytes(file.read_bytes()[:500_000])
    with pytest.raises(InputError, match="damaged"):
        tile(file)


def test_a_dicom_slide_is_one_slide_named_by_its_folder():
    write_dicom("slides/ward/S1")
    rows = tile()
    assert len(rows) == TISSUE and (rows[0]["slide"], rows[0]["folder"]) == ("S1", "ward")


@pytest.mark.parametrize(
    "marks",
    [{"id": "PathCellObject"}, {"object_type": "cell"}, {"objectType": "detection"}],
)
def test_cells_and_starred_classes_label_nothing(marks):
    write_slide("slides/a.svs")
    cell = area("Positive", 128, 64, 256, 192)
    (cell if "id" in marks else cell["properties"]).update(marks)
    starred = [area("Ignore*", 448, 0, 600, 400), area("Region*", 0, 0, 768, 512)]
    annotate("a", area("Tumor", 100, 0, 700, 400), cell, *starred)
    assert labels() == {"Tumor": 20, "": 4}


def test_areas_count_however_they_are_nested_or_named():
    write_slide("slides/a.svs")
    inner, named = area("Stroma", 128, 64, 256, 192), area("", 448, 0, 600, 400)
    named["properties"] = {"name": "Necrosis"}
    inner["geometry"] = {"type": "GeometryCollection", "geometries": [inner["geometry"]]}
    outer = area("Tumor", 100, 0, 700, 400)
    outer["properties"]["childObjects"] = [inner]
    annotate("a", {"type": "FeatureCollection", "features": [outer, named]})
    assert labels() == {"Tumor": 16, "Stroma": 4, "Necrosis": 4}


def test_force_leaves_only_the_slides_and_labels_that_are_given():
    for name in "abc":
        write_slide(f"slides/{name}.svs")
        annotate(name, area("Tumor", 0, 0, 768, 512))
    assert labels() == {"Tumor": 3 * TISSUE}
    Path("annotations/b.geojson").unlink()
    Path("slides/c.svs").unlink()
    Path("tiles/c/notes.txt").write_text("mine")
    assert labels(overwrite=True) == {"Tumor": TISSUE, "": TISSUE}
    assert [file.name for file in Path("tiles/c").iterdir()] == ["notes.txt"]
    rows = tile("slides/a.svs", mpp=1.0, overwrite=True)
    assert {(row["slide"], row["mpp"], row.get("label")) for row in rows} == {("a", "1.0", None)}


def test_xml_is_said_not_to_be_read():
    write_slide("slides/a.svs")
    Path("annotations").mkdir()
    Path("annotations/a.xml").write_text("<ASAP_Annotations/>")
    with pytest.raises(InputError, match=r"(?s)not the XML of ASAP.*a\.xml"):
        labels()
    Path("annotations/a.geojson").write_text(json.dumps(area("Tumor", 0, 0, 768, 512)))
    assert labels() == {"Tumor": TISSUE}
