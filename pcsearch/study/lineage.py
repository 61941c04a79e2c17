"""A lock belongs to its patients, through every study that descends from the one that made it."""

from contextlib import suppress

from pcsearch.data.roster import Lock, Roster
from pcsearch.errors import InputError
from pcsearch.study.cohorts import stored_cohort
from pcsearch.study.locations import StudyLocation
from pcsearch.study.rescoring import TEST_SCORES
from pcsearch.study.storage import Study


def lock_of(study: Study) -> Lock:
    """What the study has searched and locked. A test set that a relative scored is searched."""
    return _own_lock(study).opened(scored_by(unlocked_relatives(study)))


def scored_by(unlocked: list[Study]) -> Roster:
    return sum((_own_lock(study).locked for study in unlocked), Roster())


def is_test_set_fresh(study: Study) -> bool:
    """Whether it has locked images that neither it nor a relative has scored."""
    if not study.settings.census.locked or TEST_SCORES in study.outcomes():
        return False
    relatives = unlocked_relatives(study)
    return not relatives or bool(_own_lock(study).opened(scored_by(relatives)).locked.digests)


def unlocked_relatives(study: Study) -> list[Study]:
    """The studies of its family, itself included, that have scored their test set."""
    location = StudyLocation.of(study)
    studies = [study]
    for name in set(location.names()) - {study.name}:
        with suppress(InputError):  # a damaged study must not stop the others
            studies.append(location.open(name))
    family, size = _names_of(study), 0
    while size < len(family):
        size = len(family)
        family = family.union(*(own for own in map(_names_of, studies) if own & family))
    return [one for one in studies if _names_of(one) & family and TEST_SCORES in one.outcomes()]


def _names_of(study: Study) -> set[str]:
    return {study.name, study.key, *study.settings.forebears}


def _own_lock(study: Study) -> Lock:
    lock = study.settings.lock
    if study.settings.census.locked and not lock.locked.digests:  # format 1 recorded none
        return lock.with_sides_of(stored_cohort(study))
    return lock
