import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as reference

from pcsearch.evaluation.metrics import by_class, no_skill_f1, score
from pcsearch.evaluation.scores import FoldResult, Scores


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_scores_agree_with_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), rng.integers(classes, size=20)]
    probabilities = rng.dirichlet(np.ones(classes), len(labels))
    predicted, positive = probabilities.argmax(1), 0 if classes == 2 else None
    found = score(labels, probabilities, positive=positive)
    how = {"average": "macro"} if positive is None else {"pos_label": positive}
    precision, recall, f1, _ = reference.precision_recall_fscore_support(
        labels, predicted, zero_division=0, **({"average": "binary"} | how)
    )
    assert [found["precision"], found["recall"], found["f1"]] == pytest.approx(
        [precision, recall, f1]
    )
    assert found["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(labels, predicted)
    )
    assert found["mcc"] == pytest.approx(reference.matthews_corrcoef(labels, predicted))
    areas = [reference.roc_auc_score(labels == c, probabilities[:, c]) for c in range(classes)]
    assert found["auc"] == pytest.approx(np.mean(areas))
    each = list(by_class(found, "abcd"[:classes]).values())
    expected = reference.precision_recall_fscore_support(labels, predicted, zero_division=0)
    for metric, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert [one[metric] for one in each] == pytest.approx(values)
    specificities = [reference.recall_score(labels != c, predicted != c) for c in range(classes)]
    assert [one["specificity"] for one in each] == pytest.approx(specificities)
    if classes == 2:
        assert found["specificity"] == pytest.approx(reference.recall_score(labels, predicted))


def test_a_class_that_a_fold_lacks_is_not_scored_as_zero():
    assert score(np.array([0, 2]), np.eye(3)[[0, 2]], positive=None)["f1"] == 1
    no_cancer = score(np.array([1, 1]), np.eye(2)[[1, 1]], positive=0)
    assert (no_cancer["f1"], no_cancer["recall"], no_cancer["specificity"]) == (1, None, 1)


def test_the_floor_is_always_answering_cancer():
    assert no_skill_f1([np.repeat([0, 1], [55, 42])], positive=0) == pytest.approx(110 / 152)


def test_skill_comes_before_f1_and_log_loss_breaks_a_tie():
    def scores(f1s, loss, mcc=0.5):
        return Scores(
            FoldResult(0, np.eye(2), {"f1": f, "log_loss": loss, "mcc": mcc}, 1, 0) for f in f1s
        )

    assert scores([0.3, 0.3], 0.4).rank() < scores([0.1 + 0.2, 0.1 + 0.2], 0.5).rank()
    assert scores([0.31, 0.3], 9).rank() < scores([0.3, 0.3], 0.1).rank()
    assert scores([0.6, 0.6], 9).rank() < scores([0.72, 0.72], 0.1, mcc=0).rank()
