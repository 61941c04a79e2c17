"""A methods paragraph, from what a study really ran."""

from collections.abc import Iterator, Sequence

from pcsearch.config.candidate import Candidate
from pcsearch.errors import class_counts, count_of, listing
from pcsearch.evaluation.blending import SEARCH_SHARE
from pcsearch.evaluation.metrics import metric_name
from pcsearch.reporting.tables.leaderboard import state_counts
from pcsearch.reporting.wording.settings import setting_name, values_in_words
from pcsearch.study.recommending import Blend, Recommender
from pcsearch.study.rescoring import RescoredStudy
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial, values_tried, winner


def methods(study: Study, trials: Sequence[Trial]) -> str:
    settings, best = study.settings, winner(trials)
    devices = sorted({trial.stored.user_attrs["device"] for trial in trials})
    sentences = [
        *_data(study),
        *_search(study, trials),
        *_baselines(trials),
    ]
    if best:
        sentences += _winner(best)
        sentences += _recommended(Recommender(study, trials).blend())
    sentences += sorted({terms for t in trials for terms in t.candidate.network.licences()})
    sentences.append(f"The seed was {settings.seed}.")
    if devices:
        sentences.append(f"Training ran on {'; '.join(devices)}.")
    sentences += [
        f"Software: {', '.join(f'{name} {number}' for name, number in settings.versions.items())}.",
        "The data's fingerprint (SHA-256, shortened): "
        f"{', '.join(f'{part} {digest}' for part, digest in settings.fingerprint.items())}.",
    ]
    return " ".join(sentences)


def _data(study: Study) -> Iterator[str]:
    settings, census = study.settings, study.settings.census
    used = f"{census.images} {'synthetic images' if settings.synthetic else 'images'}"
    if census.unit:
        used += f" of {count_of(len(study.samples.names), census.sample_noun)}"
    yield f"We used {used} ({class_counts(census.classes)})."
    if census.unit:
        yield f"Each {census.sample_noun}'s images had one label, and were scored together."
    if census.locked:
        yield f"Another {census.locked} were kept out of the search as a test set."
    together = "all copies of an image"
    if census.group_column:
        together = f"each of {census.groups} groups (by {census.group_column}), and {together},"
    kind = "given" if census.own_folds else "stratified"
    yield f"They were split into {settings.folds} {kind} folds, with {together} in one fold."
    if not census.has_patients:
        yield (
            "Patients were not known, so the scores are for images that may share a patient with "
            "the training images."
        )


def _search(study: Study, trials: Sequence[Trial]) -> Iterator[str]:
    settings, searched = study.settings, [trial for trial in trials if trial.searched]
    if not searched:
        return
    ranges = [
        f"{setting_name(name)} ({values_in_words(values)})"
        for name, values in values_tried(searched).items()
        if len(values) > 1
    ]
    blind = sum(trial.blind for trial in searched)
    inherited = min(len(settings.inherited), len(searched))
    sources = {
        "taken from an earlier study": inherited,
        "drawn without regard to any score": blind,
        "proposed by Optuna's tree-structured Parzen estimator": len(searched) - blind - inherited,
    }
    yield (
        f"We tried {count_of(len(searched), 'candidate')} at {settings.effort} effort "
        f"({state_counts(trials)}): {', '.join(f'{n} {how}' for how, n in sources.items() if n)}."
    )
    if ranges:
        yield f"They varied in {'; '.join(ranges)}."
    yield f"Candidates were ranked by mean {metric_name(settings.positive)} over the folds."
    if isinstance(study, RescoredStudy):
        yield f"That metric was chosen after the search, which was guided by {study.searched_for}."
    if settings.objective == "f1+cost":
        yield "The arithmetic of a prediction was a second objective."
    if any(trial.counted and not trial.complete for trial in searched):
        yield "One that trailed the leaders on its first folds was pruned."
    if finalists := sum(trial.rescored is not None for trial in trials):
        yield f"The best {finalists} were pre-trained on other images and scored again."


def _baselines(trials: Sequence[Trial]) -> Iterator[str]:
    systems = [trial.stored.user_attrs for trial in trials if trial.baseline and trial.complete]
    if systems:
        yield (
            f"On the same folds we ran {count_of(len(systems), 'published system')} "
            f"({listing(sorted({one['source'] for one in systems}))}), of which "
            f"{sum(one['shortened'] for one in systems)} on a shortened schedule and "
            f"{sum(one['pretrained'] for one in systems)} with histopathology pre-training."
        )


def _winner(best: Trial) -> Iterator[str]:
    yield f"The best single trial, {best.candidate.network}, has {best.parameters:,} parameters."
    yield from _recipe(best.candidate)


def _recommended(blend: Blend) -> Iterator[str]:
    members = [
        f"trial {trial.number} ({trial.candidate.network}, {share:.0%})"
        for trial, share in zip(blend.trials, blend.shares, strict=True)
    ]
    verb = "is" if len(members) == 1 else "averages the probabilities of"
    yield f"The recommended model {verb} {', '.join(members)}."
    if len(members) == 1:
        yield "No other trial earned a share of it."
    elif any(trial.anchor for trial in blend.trials):
        yield (
            f"At least {1 - SEARCH_SHARE:.0%} of it was reserved for candidates that were fixed "
            "before the search, and the rest went to up to four that beat them by out-of-fold "
            "Brier score."
        )
    else:
        yield "Its members had the lowest out-of-fold Brier scores."
    settings = blend.study.settings
    unit = "whole groups" if settings.census.group_column else "images, each with its copies"
    yield (
        "Its expected score was estimated from the pooled out-of-fold predictions of the complete "
        f"trials by bootstrap bias correction (Tsamardinos et al. 2018), resampling {unit}. "
        "The search's gain over the candidates drawn without regard to any score was reduced by "
        "one standard error. The interval is Wilson's, at the sample size that 1.5 times the "
        "bootstrap's variance implies, with its upper end raised for the final model's larger "
        "training set; differences from baselines have paired percentile intervals."
    )


def _recipe(candidate: Candidate) -> Iterator[str]:
    steps = candidate.preprocessing.in_words()
    if augmentation := candidate.augmentation:
        steps.append(f"augmented with {augmentation}")
    yield f"Its images were {', '.join(steps)}."
    yield from candidate.network.methods()
    if candidate.class_weights:
        yield "Classes were weighted by their rarity."
    if candidate.test_flips:
        yield "Predictions were averaged over four flips."
    if recipe := candidate.training:
        phases = [
            f"{count_of(phase.epochs, 'epoch')} at {phase.learning_rate:.2g} on the new layers"
            + (f" and pre-trained ones (the last: {phase.unfreeze})" if phase.unfreeze else "")
            for phase in recipe.phases
        ]
        yield (
            f"It was trained with Adam on a {recipe.schedule} schedule, in batches of at most "
            f"{recipe.batch_size}, for {', then '.join(phases)}."
        )
    if candidate.crop < 1:
        yield f"Each step saw a random square of the feature map, {candidate.crop:.0%} of its side."
