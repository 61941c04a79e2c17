import numpy as np
import pytest

from pcsearch.evaluation.blending import Offer, blend_shares
from pcsearch.evaluation.resampling import Resampler

LABELS = np.arange(200) % 2


def shares(errors, *, anchors=(), passes=None, load=0.0):
    """Each system gives the wrong class this probability for every image."""
    wrong = np.array(errors)[:, None, None]
    systems = np.where(np.eye(2)[LABELS], 1 - wrong, wrong)
    count = len(errors)
    offer = Offer(
        is_anchor=np.isin(np.arange(count), anchors),
        pass_number=np.array(passes or range(count)),
        load=np.full(count, load),
    )
    return blend_shares(
        Resampler(LABELS, np.arange(200), 2, None), np.ones((1, 200)), systems, offer
    )[0]


def test_an_anchor_keeps_every_place_that_no_trial_wins_from_it():
    assert shares([0.3, 0.2, 0.25], anchors=[1]).tolist() == [0, 1, 0]
    assert shares([0.1, 0.2, 0.25], anchors=[1]).tolist() == [1 / 16, 15 / 16, 0]


def test_an_anchor_keeps_three_quarters_however_many_beat_it():
    errors = [0.4, 0.15, 0.14, 0.13, 0.12, 0.11]
    assert shares(errors, anchors=[0]).tolist() == [3 / 4, 0, 1 / 16, 1 / 16, 1 / 16, 1 / 16]


def test_without_an_anchor_the_best_four_share_alike():
    assert shares([0.1, 0.2, 0.5, 0.3, 0.4]).tolist() == [1 / 4, 1 / 4, 0, 1 / 4, 1 / 4]


def test_only_a_new_pass_adds_to_the_load():
    errors = [0.4, 0.1, 0.11, 0.12, 0.13]
    chosen = shares(errors, anchors=[0], passes=[0, 1, 2, 1, 0], load=0.45)
    assert (chosen > 0).tolist() == [True, True, False, True, True]
    assert chosen.sum() == pytest.approx(1)
    assert shares([0.1, 0.2], load=3).tolist() == [1, 0]
