"""Which of a study's candidates start from pre-trained weights, and making those weights."""

import copy
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from pcsearch.config.candidate import Candidate
from pcsearch.data.checks import check
from pcsearch.data.cohort import Cohort
from pcsearch.data.training_record import TrainingRecord
from pcsearch.errors import InputError, TrainingError, count_of
from pcsearch.features.extractor import Extractor
from pcsearch.inference.saved import CARD_FILE, fits, read_card, starting_from
from pcsearch.models.networks import network_layers
from pcsearch.search.agenda import FINALISTS
from pcsearch.search.baselines import Baseline, all_baselines
from pcsearch.search.workers.faults import blaming_the_candidate
from pcsearch.study.settings import Settings
from pcsearch.study.trials import Trial
from pcsearch.training.pretraining import SCHEDULES, Pretraining, about
from pcsearch.training.starting import refuse_overlap

logger = logging.getLogger("pcsearch")


class PretrainingPlan:
    def __init__(self, extractor: Extractor, settings: Settings, root: Path) -> None:
        self._extractor = extractor
        self._settings = settings
        self._kept = root / "_pretrained"
        source = settings.pretrain_data
        self._data = check(source, purpose="train") if source else None

    def for_study(self, settings: Settings) -> "PretrainingPlan":
        """The plan for a study with the same pre-training data, which is then not read again."""
        plan = copy.copy(self)
        plan._settings = settings
        return plan

    def of_baseline(self, baseline: Baseline) -> Candidate:
        """The baseline at the study's effort, from the user's own weights if some fit."""
        settings = self._settings
        folder = self._given_weights(baseline)
        candidate = baseline.candidate(
            settings.effort,
            settings.space.budget(settings.effort),
            seed=settings.seed,
            size=settings.space.image_size,
            pretrained=folder is not None or self.pretrains(baseline),
        )
        return starting_from(candidate, folder) if folder else candidate

    def pretrains(self, baseline: Baseline) -> bool:
        """Only the 2024 paper pre-trains."""
        return (
            self._data is not None and baseline.year == "2024" and not self._given_weights(baseline)
        )

    def _given_weights(self, baseline: Baseline) -> Path | None:
        sized = baseline.recipe.preprocessing.changed(size=self._settings.space.image_size)
        candidate = baseline.recipe.changed(preprocessing=sized)
        return next(
            (folder for folder in self._settings.pretrained if fits(folder, candidate)), None
        )

    def verify(self, cohort: Cohort, *, searching: bool) -> None:
        """Raise now for weights that are missing, that fit nothing, or that saw these images."""
        settings = self._settings
        for folder in settings.pretrained:
            read_card(folder)
            refuse_overlap(TrainingRecord.load(folder), cohort, settings.data)
        if self._data:
            refuse_overlap(TrainingRecord.of(self._data.require_usable()), cohort, settings.data)
        self.require_weights(searching=searching)
        baselines = [all_baselines()[name] for name in settings.baselines]
        for folder in settings.pretrained:
            if not any(fits(folder, self.of_baseline(baseline)) for baseline in baselines):
                raise InputError(
                    f"The weights in {folder} are for {read_card(folder).candidate.network}, "
                    "which is none of this study's baselines. Add it with --baselines."
                )

    def require_weights(self, *, searching: bool) -> None:
        """Fetch the weights before a machine's first trial, so that no trial fails for them."""
        settings = self._settings
        names = settings.space.weight_names(settings.weights) if searching else []
        for baseline in settings.baselines:
            layers = network_layers(all_baselines()[baseline].recipe, len(settings.classes))
            names += [layer.origin.weights for layer in layers if layer.origin]
        for name in dict.fromkeys(names):
            self._extractor.weights.require(name)

    def announce(self, baselines: Sequence[Baseline], *, timed: bool) -> None:
        if self._data is None:
            return
        jobs = [self._job(self.of_baseline(b)) for b in baselines if self.pretrains(b)]
        due = [job for job in jobs if not job.is_done(self._folder_of(job))]
        seconds = 0.0
        for job in due if timed else []:
            # One that fails here fails again in its turn, and is recorded then.
            with suppress(TrainingError), blaming_the_candidate(self._data.cohort):
                seconds += job.expected_seconds()
        duration = f"will take {about(seconds)}" if timed else "comes after the search"
        if due:
            logger.info(
                f"Pre-training {count_of(len(due), 'hybrid')}, {SCHEDULES[self._settings.effort]}, "
                f"{duration}. The {FINALISTS} best searched trials get the same at "
                f"the end. The weights are kept in {self._kept}."
            )

    def is_pretrained_here(self, trial: Trial) -> bool:
        if trial.baseline:
            return self.pretrains(all_baselines()[trial.baseline])
        return trial.rescored is not None

    def pretrained(self, candidate: Candidate) -> Candidate:
        assert self._data is not None
        job = self._job(candidate)
        self._kept.mkdir(parents=True, exist_ok=True)
        try:
            with (
                FileLock(self._kept / f"{job.name}.lock"),
                blaming_the_candidate(self._data.cohort),
            ):
                job.run(self._folder_of(job))
        except TrainingError as error:
            raise TrainingError(f"In pre-training: {error}") from None
        return starting_from(candidate, self._folder_of(job))

    def _folder_of(self, job: Pretraining) -> Path:
        """Any that holds its finished weights, whatever it is called, or else a new one."""
        kept = (card.parent for card in sorted(self._kept.glob(f"*/{CARD_FILE}")))
        return next((folder for folder in kept if job.is_done(folder)), self._kept / job.name)

    def _job(self, candidate: Candidate) -> Pretraining:
        assert self._data is not None
        return Pretraining(self._extractor, candidate, self._data.cohort, self._settings.effort)
