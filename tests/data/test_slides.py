import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcsearch
from pcsearch import InputError
from pcsearch.data.slides import cutting
from pcsearch.data.slides.reading import opened
from tests.data.slides import annotate, area, picture, write_slide
from tests.helpers import on_backbone, read_rows

SIDE = 64


def tile(slides="slides", output="tiles", **options):
    return read_rows(pcsearch.tile(slides, output, **{"size": SIDE} | options))


@pytest.mark.parametrize("compression", ["jpeg", "lzw"])
def test_tiles_are_the_tissue_at_the_asked_resolution(compression):
    write_slide("slides/a.svs", compression=compression)
    rows = tile()
    corners = {(int(row["x"]), int(row["y"])) for row in rows}
    assert corners == {(x, y) for x in range(128, 512, 64) for y in range(64, 320, 64)}
    assert list(rows[0]) == ["image", "slide", "x", "y", "mpp"]
    for row in rows:
        x, y = int(row["x"]), int(row["y"])
        pixels = np.asarray(Image.open(Path("tiles", row["image"]))).astype(int)
        assert np.abs(pixels - picture()[y : y + SIDE, x : x + SIDE]).mean() < 4
    for file in Path("tiles").rglob("*.jpg"):
        assert not (np.abs(np.asarray(Image.open(file)) - np.array([255, 0, 0])).sum(2) < 30).any()
    coarse = tile(output="coarse", mpp=1.0)
    assert {int(row["x"]) for row in coarse} == {128, 256, 384} and coarse[0]["mpp"] == "1.0"


def test_a_level_read_directly_is_what_openslide_paints():
    with opened(Path(write_slide("a.svs"))) as slide:
        places = [(0, 0, 0, 768, 512), (200, 230, 0, 300, 20), (700, 470, 0, 99, 99)]
        painted = [slide.region(*place) for place in places]
        slide.read_directly(0)
        assert slide._direct
        for place, theirs in zip(places, painted, strict=True):
            assert np.abs(slide.region(*place).astype(int) - theirs).mean() < 0.5


def test_it_resumes_adds_slides_and_never_loses_an_edited_table(monkeypatch):
    write_slide("slides/a.svs")
    first = tile()
    Path("tiles", first[3]["image"]).unlink()
    written, write = [], cutting.write_jpeg
    monkeypatch.setattr(cutting, "write_jpeg", lambda f, p: (written.append(f.name), write(f, p)))
    assert tile() == first and written == [Path(first[3]["image"]).name]
    assert len(tile(write_slide("more/b.svs", seed=1))) == 48
    with pytest.raises(InputError, match=r"--mpp 0\.5"):
        tile(mpp=1.0)
    with pytest.raises(InputError, match="another slide of that name"):
        tile(write_slide("other/a.svs", seed=2))
    Path("tiles/labels.csv").write_text("image,patient\n")
    with pytest.raises(InputError, match="changes would be lost"):
        tile()
    assert len(tile(overwrite=True, max_tiles=5)) == 5
    assert len(list(Path("tiles/a").glob("a_x*.jpg"))) == 5


def test_bad_slides_and_annotations_are_named_before_any_is_cut():
    write_slide("slides/unstated.svs", mpp=None)
    write_slide("slides/coarse.svs", mpp=2)
    Path("slides/broken.svs").write_bytes(b"II*\0 no slide")
    with pytest.raises(InputError, match=r"(?s)broken\.svs.*--slide-mpp.*unstated.*coarser"):
        tile()
    assert not Path("tiles").exists()
    slide = "slides/unstated.svs"
    assert len(tile(slide, slide_mpp=0.25)) == 9
    annotate("another", area("Tumor", 0, 0, 9, 9))
    with pytest.raises(InputError, match=r"no file is named for a slide, as unstated\.geojson"):
        tile(slide, slide_mpp=0.25, annotations="annotations")
    annotate("unstated", area("Tumor", 0, 0, 9000, 9))
    with pytest.raises(InputError, match="drawn on another slide"):
        tile(slide, slide_mpp=0.25, annotations="annotations")
    Path("annotations/unstated.geojson").write_text('{"features": [{"geometry": ')
    with pytest.raises(InputError, match="not QuPath's GeoJSON"):
        tile(slide, slide_mpp=0.25, annotations="annotations")


def test_from_annotated_slides_to_a_map_and_back_to_qupath(backbones, caplog):
    for seed in range(2):
        write_slide(f"slides/s{seed}.svs", seed=seed)
        annotate(f"S{seed}", area("Tumor", 120, 60, 325, 330), area("normal", 0, 0, 700, 400))
    rows = tile(annotations="annotations")
    assert all((row["label"] == "Tumor") == (int(row["x"]) < 320) for row in rows)
    assert not pcsearch.check("tiles", purpose="train").problems.errors
    card = pcsearch.train(on_backbone(backbones["convnext"]), "tiles", "model")
    assert card.scale.mpp == (0.5,) and card.training_images == 48

    model = pcsearch.load_model("model")
    tile(write_slide("new/n.svs", seed=5), "new tiles")
    pcsearch.explain(model, "new tiles", "maps")
    assert {file.name for file in Path("maps").iterdir()} == {
        "n.heat.png",
        "n.geojson",
        "predictions.csv",
    }
    features = json.loads(Path("maps/n.geojson").read_text())["features"]
    assert len(features) == 24
    for feature in features:
        (x, y), _, corner = feature["geometry"]["coordinates"][0][:3]
        assert corner == [x + SIDE, y + SIDE]
        assert (feature["properties"]["classification"]["name"] == "Tumor") == (x < 320)
        assert (feature["properties"]["measurements"]["p_Tumor"] > 0.5) == (x < 320)

    assert "other resolution" not in model.predict("new tiles").flags
    tile("new", "coarse", mpp=1.0)
    tile("new", "wide", size=2 * SIDE)
    assert set(model.predict("coarse").flags) == {"other resolution"}
    assert set(model.predict("wide").flags) == {"other field size"}
    assert "trained at 0.5 µm a pixel" in caplog.text


def test_the_real_slides(shared):
    rows = tile(shared / "slides", size=224, slide_mpp=0.5)
    assert {row["slide"] for row in rows} == {"cmu-1-small-region", "tcga-cr-7395-01a-01-ts1"}
    assert 230 < len(rows) < 280
