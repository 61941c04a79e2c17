import json
import logging
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from pcsearch import InputError
from pcsearch.files import file_named
from tests.data.layouts import errors, left_out, read, to_predict, usable, write
from tests.helpers import save, tissue

MASKS = "of annotation masks"


def mask(n):
    return np.where(tissue(n) > 200, 1, 0).astype(np.uint8)[..., 0]


def test_every_file_is_used_or_counted(caplog, monkeypatch):
    write("{label}/{n}.png")
    for name in ("README.txt", "cancer/.DS_Store", "cancer/scan.xyz", "normal/bad.png"):
        Path("data", name).write_text("no image")
    checked = read(skip_unreadable=True)
    account = checked.summary()["account"]
    assert (account["files"], account["used"]) == (28, 24)
    assert sum(left_out(checked).values()) == 4
    monkeypatch.setattr(logging.getLogger("pcsearch"), "propagate", True)
    with caplog.at_level(logging.INFO, "pcsearch"):
        checked.require_usable()
        to_predict(path="data")
    assert "Found 28 files, and took 24 images" in caplog.text
    assert "Found 28 files, and took 25 images" in caplog.text
    assert "1 file with an ending that is not read: cancer/scan.xyz" in caplog.text
    assert "The disease class is 'cancer'" in caplog.text


def test_every_row_is_used_or_counted():
    write(header="image,label,site", row="{path},{label},{k}")
    table = Path("data/labels.csv")
    text = table.read_text().replace("img/0.png,normal,0\n", "")
    text = text.replace("/1.png,normal", "/1.png,#REF!").replace("/3.png,cancer", "/3.png,n/a")
    table.write_text(text + ",cancer,0\n4.png,cancer,1\n")
    checked = read(where={"site!": "2"})
    assert left_out(checked) == {
        "with no image": 1,
        "that no row names": 1,
        "that --where excludes": 8,
        "with no 'label' (or only #REF!, n/a)": 2,
        "that an earlier row repeats": 1,
    }
    assert (len(checked.cohort.names), checked.summary()["account"]["rows"]) == (13, 25)


def test_a_class_cannot_vanish():
    write("{label}/{n}.png")
    Path("data/stroma").symlink_to("unmounted")
    Path("data/mucosa").mkdir()
    Path("data/mucosa/1.xyz").write_text("pixels")
    assert "stroma: a link" in errors() and "mucosa/1.xyz: an ending" in errors()
    assert errors(skip_unreadable=True) == ""


@pytest.mark.parametrize(
    ("image", "its_mask"),
    [
        ("{label}/{n}.jpg", "{label}/{n}.png"),
        ("{label}/{n}.png", "{label}/{n}_mask.png"),
        ("{label}/image/{n}.png", "{label}/label/{n}.png"),
        ("{label}/{n}.png", "masks/{n}.png"),
    ],
)
def test_masks_are_counted_and_not_used(image, its_mask):
    write(image)
    names = read().cohort.names
    for n in range(24):
        save(
            "data/" + its_mask.format(n=n, label=("normal", "cancer")[n // 3 % 2]),
            mask(n) * n,
        )
    assert read().cohort.names == to_predict(path="data").names == names
    assert left_out(read()) == {MASKS: 24}


def test_a_mask_is_known_by_its_pixels_and_glass_is_not_one():
    write("{label}/{n}.png")
    save("data/cancer/drawn.png", mask(0) * 255)
    save("data/cancer/glass.png", 250 + 3 * mask(1))
    assert (
        "cancer/glass.png" in read().cohort.names and "cancer/drawn.png" not in read().cohort.names
    )


def test_the_mask_of_an_empty_tile_is_a_mask():
    write("{label}/{n}.jpg", count=6)
    save("data/normal/0.jpg", np.full((64, 64, 3), 255, np.uint8))
    for n in range(3):
        save(f"data/normal/{n}.png", mask(n) * n)
    assert left_out(read()) == {MASKS: 3}


def test_heat_maps_are_no_class():
    write("{label}/{n}.png")
    save("data/maps/cancer/3.png.png", tissue(99))
    save("data/normal/0.heat.png", tissue(98))
    for folder in ("data", "data/maps"):
        Path(folder, "predictions.csv").write_text("image,prediction,p_a\ncancer/3.png,a,1\n")
    assert usable().cohort.class_counts == {"cancer": 12, "normal": 12}
    assert left_out(read())["that pcsearch drew"] == 2
    with pytest.raises(InputError, match="pcsearch drew"):
        to_predict(path="data/maps")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_latin_1_name_becomes_text_and_still_opens():
    write(os.fsdecode(b"{label}\xe2/l\xe2mina {n}.png"))
    checked = usable()
    assert (
        checked.cohort.classes == ["cancerâ", "normalâ"]
        and "normalâ/lâmina 0.png" in checked.cohort.names
    )
    assert "lâmina".encode() in json.dumps(checked.summary(), ensure_ascii=False).encode()
    listed = to_predict(path="data")
    root, names = listed.root, listed.names
    assert names == checked.cohort.names and all(file_named(root, name).is_file() for name in names)


@pytest.mark.parametrize("trait", ["size", "file format"])
def test_a_class_that_the_files_give_away_is_reported(trait):
    write("{label}/{n}.png")
    assert read().problems.warnings == []
    for n, file in enumerate(Path("data/cancer").iterdir()):
        if trait == "size":
            save(file, tissue(50 + n)[: 40 + n])
        else:
            save(file, tissue(50 + n), format="JPEG")
    assert f"{trait} alone gives the class" in read().problems.warnings[0]
    assert trait.split()[-1] in [one.source for one in read().census.shortcuts if one.flagged]
