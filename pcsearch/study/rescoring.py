"""Scoring a study's stored predictions again: by class, or for a disease class named afterwards."""

from dataclasses import replace
from typing import Any

from pcsearch.data.diseases import disease_class
from pcsearch.errors import listing
from pcsearch.evaluation.held_out import HeldOut
from pcsearch.evaluation.metrics import metric_name, no_skill_f1, score
from pcsearch.evaluation.scores import Scores
from pcsearch.study.migration import current_test_scores
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

TEST_SCORES = "test"
UPDATE_ANSWERS = "update answers"
TEST_ANSWERS = "test answers"


class RescoredStudy(Study):
    """A study that is only read, with its trials scored and ranked for another disease class."""

    def __init__(self, study: Study, positive: str | None) -> None:
        super().__init__(study.database, study.key, study.folder)
        self.searched_for = metric_name(self.settings.positive)
        data = self.settings.data.changed(positive=positive)
        self.settings = self.settings.changed(positive=positive, data=data)
        images = self.samples
        fold_labels = [images.labels[images.folds == fold] for fold in range(self.settings.folds)]
        floor = no_skill_f1(fold_labels, positive=self.settings.positive_index)
        self.settings = self.settings.changed(no_skill_f1=floor)
        self._rescored: dict[Trial, Trial] = {}

    def trials(self, *, refresh: bool = True) -> list[Trial]:
        stored = super().trials(refresh=refresh)
        for trial in stored:
            if trial not in self._rescored:
                self._rescored[trial] = replace(trial, scores=_scored_again(self, trial.scores))
        return [self._rescored[trial] for trial in stored]


def with_positive(study: Study, positive: str | None) -> Study:
    """The study as it reads with this disease class. Nothing that is stored changes."""
    if positive is None:
        return study
    named = disease_class(study.settings.classes, positive)
    return study if named == study.settings.positive else RescoredStudy(study, named)


def rescoring_note(study: Study) -> str | None:
    if not isinstance(study, RescoredStudy):
        return None
    return (
        f"The search was guided by {study.searched_for}. Its trials are ranked again here, by "
        f"{metric_name(study.settings.positive)}, so the winner may be another."
    )


def with_classes(study: Study, trial: Trial) -> Trial:
    """The trial with each class's own figures."""
    return replace(trial, scores=Scores(_scored_again(study, trial.scores), study.settings.classes))


def unlocked_scores(study: Study) -> dict[str, Any] | None:
    """The test set's scores, once it is unlocked."""
    outcomes = study.outcomes()
    scores = outcomes.get(TEST_SCORES)
    if scores is None or TEST_ANSWERS not in outcomes:
        return scores and current_test_scores(scores)
    return current_test_scores(scores) | HeldOut(**outcomes[TEST_ANSWERS]).scores(
        study.settings.positive
    )


def update_scores(study: Study) -> dict[str, Any] | None:
    """The earlier model's scores on the patients that `--update` added, before it saw them."""
    answers = study.outcomes().get(UPDATE_ANSWERS)
    return HeldOut(**answers).scores(study.settings.positive) if answers else None


def _scored_again(study: Study, scores: Scores) -> Scores:
    images, positive = study.samples, study.settings.positive_index
    again = Scores()
    for result in scores:
        labels = images.labels[images.folds == result.fold]
        again.append(
            replace(result, metrics=score(labels, result.probabilities, positive=positive))
        )
    return again


def unlocked_model(scores: dict[str, Any]) -> str:
    """What was scored on the test set, in words."""
    numbers = scores["trials"]
    if len(numbers) == 1:
        return f"trial {numbers[0]}"
    return f"the blend of trials {listing(numbers)}"
