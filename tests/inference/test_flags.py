import shutil
from pathlib import Path

import cv2
import numpy as np

import pcsearch
from pcsearch.data.demo import synthetic_field
from pcsearch.data.pixels.looks import look_of
from pcsearch.inference.explaining import heat_of_file
from pcsearch.inference.flags import UNLIKE, Familiar, flags_among, in_words
from tests.helpers import read_rows, save, tissue, write_images


def test_strange_images_are_flagged_in_the_table_by_patient_and_in_the_summary(quick_model, cli):
    rng = np.random.default_rng(0)
    save("odd/a/glass.png", rng.normal(235, 2, (64, 64, 3)).astype(np.uint8))
    save("odd/a/noise.png", rng.integers(0, 256, (64, 64, 3), np.uint8))
    save("odd/b/noise.png", rng.integers(0, 256, (64, 64, 3), np.uint8))
    code, _, err = cli("predict", quick_model, "odd")
    flags = [row["flag"] for row in read_rows("predictions.csv")]
    assert code == 0 and flags == ["no tissue", UNLIKE, UNLIKE] and "Flagged: 3" in err
    by_folder = pcsearch.load_model(quick_model).predict("odd", by="folder").flags
    assert by_folder[0] == f"no tissue in 1 of 2 images; {UNLIKE} in 1 of 2 images"


def test_blur_is_out_of_focus_and_a_pale_stain_is_not():
    def field(seed, stain=1.0):
        return synthetic_field(np.random.default_rng(seed), 0.5, np.full(2, stain), 1)

    looks, vectors = np.stack([look_of(field(seed)) for seed in range(5)]), np.ones((5, 4))
    familiar = Familiar.fit(looks, vectors, np.zeros(5))
    new = np.stack([look_of(field(9, 0.4)), look_of(cv2.GaussianBlur(field(9), (0, 0), 3))])
    assert familiar.flags(new, vectors[:2]) == ["", "out of focus"]


def test_new_patients_of_the_same_kind_are_seldom_flagged(quick_model):
    flags = pcsearch.load_model(quick_model).predict(write_images("new", count=60, first=900)).flags
    assert sum(map(bool, flags)) <= 8


def test_the_threshold_is_set_on_patients_that_were_held_out():
    rng = np.random.default_rng(0)

    def patients(count):
        own = np.repeat(rng.normal(size=(count, 200)), 5, axis=0)
        return (own + 0.1 * rng.normal(size=own.shape)).astype(np.float32)

    familiar = Familiar.fit(np.ones((150, 8)), patients(30), np.arange(150) // 5 % 5)
    assert np.mean([*map(bool, familiar.flags(np.ones((500, 8)), patients(100)))]) < 0.08
    assert all(familiar.flags(np.ones((50, 8)), 2 * patients(10)))


def test_a_class_of_empty_fields_is_familiar_to_a_model_that_learnt_it():
    looks = np.tile([[0.9, 1.0], [0.0, 0.3]], (10, 1))
    familiar = Familiar.fit(looks, np.ones((20, 4), np.float32), np.zeros(20), knows_glass=True)
    assert familiar.flags(looks[:2], np.ones((2, 4))) == ["", ""]


def test_a_few_unlike_images_among_many_do_not_flag_the_patient():
    assert flags_among([UNLIKE, *[""] * 19]) == {}
    assert in_words(flags_among([UNLIKE, ""]), 2) == f"{UNLIKE} in 1 of 2 images"


def test_a_model_without_its_record_still_flags_glass(quick_model):
    shutil.copytree(quick_model, "model", ignore=shutil.ignore_patterns("familiar.*"))
    save("glass.png", np.full((64, 64, 3), 240, np.uint8))
    assert pcsearch.load_model("model").predict("glass.png").flags == ["no tissue"]


def test_heat_does_not_glow_on_glass_of_any_tint(quick_model):
    model = pcsearch.load_model(quick_model)
    for glass in ((245, 245, 245), (225, 240, 255)):
        pixels = tissue(5, spot=(20, 5))
        pixels[:, 32:] = glass
        save("half.png", pixels)
        for target in range(2):
            heat = heat_of_file(model, Path("half.png"), target)
            assert heat[:, 40:].max() < 0.01 and heat.max() == 1
