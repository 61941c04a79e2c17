import cv2
import numpy as np
import torch

from pcsearch.candidate import Augmentation, Clahe
from pcsearch.data.augmentation import augment
from pcsearch.data.preprocessing import equalise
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


def test_four_views_are_the_four_flips():
    views = [augment(IMAGES, ["a1", "b2"], Augmentation(), view)[0] for view in range(4)]
    for axes in ([], [1], [2], [1, 2]):
        assert sum(torch.allclose(v, IMAGES[0].flip(axes), atol=1e-5) for v in views) == 1


def test_rotation_is_in_degrees():
    turned = augment(IMAGES, ["a1", "b2"], Augmentation(flips=False, rotation=(90, 90)), 1)
    torch.testing.assert_close(turned, IMAGES.rot90(1, (2, 3)), atol=1e-5, rtol=0)


def test_a_view_depends_on_the_image_and_not_on_its_batch():
    rotation = Augmentation(rotation=(-90, 90))
    together = augment(IMAGES, ["a1", "b2"], rotation, 3)
    assert torch.equal(together[1:], augment(IMAGES[1:], ["b2"], rotation, 3))
    assert not torch.equal(together, augment(IMAGES, ["a1", "b2"], rotation, 7))
