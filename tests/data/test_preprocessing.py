import cv2
import numpy as np
import torch

from pcsearch.config.preprocessing import Augmentation, Clahe
from pcsearch.data.transforms.augmentation import augment, draw_changes
from pcsearch.data.transforms.preprocessing import equalise
from pcsearch.data.transforms.stains import STAINS, draw_stain_change, jitter_stain, normalise_stain
from tests.helpers import tissue

IMAGES = torch.rand(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def test_clahe_raises_contrast_and_keeps_colour():
    faint = (tissue(0) // 4 + 80).astype(np.uint8)
    before, after = (
        cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV).astype(int)
        for pixels in (faint, equalise(faint, Clahe()))
    )
    assert after[..., 0].std() > 1.5 * before[..., 0].std()
    assert np.abs(after[..., 1:] - before[..., 1:]).max() <= 1


def moved(images, digests, augmentation, view):
    changes = torch.as_tensor(draw_changes(digests, augmentation, range(view, view + 1)))[:, 0]
    return augment(images.movedim(1, -1), changes, augmentation).movedim(-1, 1)


def test_four_views_are_the_four_flips():
    views = [moved(IMAGES, ["a1", "b2"], Augmentation(), view)[0] for view in range(4)]
    for axes in ([], [1], [2], [1, 2]):
        assert sum(torch.allclose(v, IMAGES[0].flip(axes), atol=1e-5) for v in views) == 1


def test_rotation_is_in_degrees():
    turned = moved(IMAGES, ["a1", "b2"], Augmentation(flips=False, rotation=(90, 90)), 1)
    torch.testing.assert_close(turned, IMAGES.rot90(1, (2, 3)), atol=1e-5, rtol=0)


def test_a_view_depends_on_the_image_and_not_on_its_batch():
    rotation = Augmentation(rotation=(-90, 90))
    together = moved(IMAGES, ["a1", "b2"], rotation, 3)
    assert torch.equal(together[1:], moved(IMAGES[1:], ["b2"], rotation, 3))
    assert not torch.equal(together, moved(IMAGES, ["a1", "b2"], rotation, 7))


def test_stain_normalisation_undoes_a_stains_strength_and_leaves_glass_alone():
    density = np.random.default_rng(0).uniform(0.2, 0.9, (32, 32, 2))
    weak, strong = (
        (255 * np.exp(-(density * scale) @ STAINS[:2])).astype(np.uint8)
        for scale in ((0.8, 0.6), (1.3, 1.2))
    )
    after = normalise_stain(weak).astype(int) - normalise_stain(strong)
    assert np.abs(after).mean() < np.abs(weak.astype(int) - strong).mean() / 5
    weak[:8] = 255
    assert (normalise_stain(weak)[:8] >= 254).all()
    for level in (255, 0, 128):
        flat = normalise_stain(np.full((8, 8, 3), level, np.uint8))
        assert flat.dtype == np.uint8 and (flat == flat[0, 0]).all() and (flat.min() > 0)


def test_stain_jitter_depends_on_the_seed_alone_and_keeps_glass_light():
    pixels = torch.tensor([[[[255, 255, 255], [120, 60, 150]]]] * 3, dtype=torch.uint8)
    changes = np.array([draw_stain_change([seed]) for seed in (1, 2, 1)], np.float32)
    jittered = jitter_stain(pixels, torch.as_tensor(changes))
    assert torch.equal(jittered[0], jittered[2]) and not torch.equal(jittered[0], jittered[1])
    assert jittered[:, 0, 0].min() > 225 and (jittered[:, 0, 1] - pixels[:, 0, 1]).abs().max() > 5
