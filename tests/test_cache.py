import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import pcsearch
from pcsearch import InputError
from pcsearch.cache import stored_files
from pcsearch.data.pixels.scanning import scan
from tests.helpers import on_backbone, save, tissue, write_images


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PCSEARCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def large(number):
    return np.kron(tissue(number), np.ones((15, 15, 1), np.uint8))


@pytest.mark.parametrize(("name", "size"), [("a.png", 224), ("a.jpg", 224), ("a.jpg", 448)])
def test_an_image_gives_only_the_pixels_that_its_digest_is_of(cache, name, size):
    save(name, large(0))
    (image,) = scan([Path(name)])
    own = image.pixels(size)
    save(name, large(1))
    scan([Path(name)])
    with pytest.raises(InputError, match="has changed"):
        image.pixels(size)
    save(name, large(0))
    assert np.array_equal(image.pixels(size), own)


@pytest.mark.skipif(os.name == "nt", reason="Windows has other rights")
def test_no_other_user_can_read_it(cache, images, backbones):
    (cache / "images").mkdir(0o755, parents=True)
    pcsearch.cross_validate(on_backbone(backbones["convnext"]), images)
    assert {folder.name for folder in cache.iterdir()} >= {"images", "copies", "features"}
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in cache.rglob("*"))


@pytest.mark.parametrize("gigabytes", [0, 0.004])
def test_all_of_it_is_bounded(cache, monkeypatch, gigabytes):
    write_images("data", count=8)
    for number, file in enumerate(sorted(Path("data").glob("*/*.png"))):
        save(file, large(number))
    pcsearch.check("data")
    assert sum(file.size for file in stored_files(cache)) > 1e6
    monkeypatch.setenv("PCSEARCH_CACHE_GB", str(gigabytes))
    pcsearch.check(shutil.copytree("data", "more"))
    assert sum(file.size for file in stored_files(cache / "images")) <= gigabytes * 1e8
