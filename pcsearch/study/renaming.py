"""Guarding a study from the Rename button of plain optuna-dashboard.

That button copies Optuna's rows under the new name and deletes the old ones. Our own rows keep
the old name, and the results that belong to no trial are not copied at all.
"""

import sqlalchemy as sql

from pcsearch.errors import InputError, listing
from pcsearch.study.database import Database
from pcsearch.study.schema import STUDIES
from pcsearch.study.trials import SLOT_KEY

# Optuna's studies that hold trials of ours under a name that we do not know.
_COPIES = f"""
    SELECT DISTINCT study_name FROM studies
    JOIN trials USING (study_id) JOIN trial_system_attributes USING (trial_id)
    WHERE key = '{SLOT_KEY}' AND study_name NOT IN (SELECT study FROM {STUDIES.name})
"""
_KEEP_THE_ORIGINAL = f"""
    CREATE TRIGGER IF NOT EXISTS pcsearch_keep_the_original BEFORE DELETE ON studies
    WHEN old.study_name IN (SELECT study FROM {STUDIES.name}) AND EXISTS ({_COPIES})
    BEGIN SELECT RAISE(ABORT, 'A pcsearch study cannot be renamed.'); END
"""


def prevent_renaming(database: Database) -> None:
    """Add the guard to a SQLite file, where Rename then only makes a copy."""
    if database.file:
        database.execute(sql.text(_KEEP_THE_ORIGINAL))


def require_not_renamed(database: Database, key: str) -> None:
    """Starting afresh would delete the fold scores that the renamed study still needs."""
    if key in database.names() or not database.execute(STUDIES.select().filter_by(study=key)):
        return
    if copies := [row.study_name for row in database.execute(sql.text(_COPIES))]:
        raise InputError(
            f"The study {key!r} seems to have been renamed in optuna-dashboard, to "
            f"{listing(copies)}. Rename it back to {key!r} there, or delete it there to start "
            "afresh."
        )
