"""`evaluate -o test.html`: a model's test on new images, as one page."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pcsearch.data.cohort import SYNTHETIC_NOTICE
from pcsearch.data.headings import noun_for
from pcsearch.data.source import DataLike, as_data
from pcsearch.errors import class_counts, count_of
from pcsearch.evaluation.resampling import Resampler
from pcsearch.files import PAGE_ENDINGS, check_output
from pcsearch.inference.evaluating import Evaluation, evaluate
from pcsearch.inference.model import Model
from pcsearch.reporting.pages import plots, write_page
from pcsearch.reporting.tables import held_out

_SUBGROUP_SCORES = ["f1", "recall", "specificity", "balanced_accuracy", "auc"]


def evaluation_report(
    model: Model,
    data: DataLike,
    output: str | Path,
    *,
    by: Sequence[str] | str = (),
    ordinal: bool | Sequence[str] = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Returns what `model.evaluate` does. The page holds no image and no file's name."""
    source = as_data(data)
    inputs = [model.folder, source.path, *source.clinical]
    check_output(Path(output), overwrite=overwrite, endings=PAGE_ENDINGS, inputs=inputs)
    evaluation = evaluate(model, source, by=by, ordinal=ordinal)
    scores = evaluation.summary()
    warnings = [SYNTHETIC_NOTICE] if scores["synthetic"] else []
    tone = "skilled" if held_out.is_clearly_skilled(scores) else "uncertain"
    write_page(
        Path(output),
        "evaluation.html",
        name=model.folder.resolve().name,
        tone=tone if scores["above_floor"] else "no_skill",
        result=held_out.result_sentence(scores),
        warnings=[*warnings, *held_out.warnings_of(scores)],
        overall=held_out.scores_table(scores),
        ordinal=held_out.ordinal_sentence(scores),
        classes=held_out.classes_table(scores, intervals=True),
        confusion=held_out.confusion_table(scores),
        plots=_plots(evaluation),
        subgroups={
            column: held_out.subgroups_table(scores, column, _SUBGROUP_SCORES)
            for column in scores["subgroups"]
        },
        methods=" ".join(_methods(model, evaluation, scores)),
    )
    return scores


def _plots(evaluation: Evaluation) -> list[plots.Plot]:
    """Grades stand in their order."""
    answered = evaluation.held_out
    classes = evaluation.order or answered.classes
    place = np.array([classes.index(name) for name in answered.classes])
    positive = classes.index(evaluation.positive) if evaluation.positive else None
    resampler = Resampler(place[answered.labels], np.array(answered.groups), len(classes), positive)
    probabilities = np.array(answered.probabilities)[:, np.argsort(place)]
    noun = noun_for(answered.unit)
    return plots.of_predictions(resampler, probabilities, place[answered.answers], classes, noun)


def _methods(model: Model, evaluation: Evaluation, scores: dict[str, Any]) -> Iterator[str]:
    answered, card = evaluation.held_out, model.card
    counts = dict(zip(answered.classes, map(sum, scores["confusion"]), strict=True))
    tested = count_of(scores["images"], noun_for(answered.unit))
    yield (
        f"The model, {card.candidate.network}, was trained on {card.training_images} images, and "
        f"then tested on {tested} that it had not seen ({class_counts(counts)})."
    )
    if answered.left_out:
        yield (
            f"Another {count_of(len(answered.left_out), 'image')} had been in training, as a copy "
            "or by patient, and were left out."
        )
    if (decision := answered.decision) and decision.threshold is not None:
        yield (
            f"It answered {decision.positive} from a probability of {decision.threshold:.3g} on, "
            "a threshold that was fixed beforehand."
        )
    resampled = count_of(scores["groups"], noun_for(answered.group_column))
    yield (
        "Each 95% interval is Wilson's, at the sample size implied by the variance of a bootstrap "
        f"that resampled the {resampled} whole. The intervals are not widened for their number."
    )
    yield f"Software: pcsearch {version('pcsearch')}."
