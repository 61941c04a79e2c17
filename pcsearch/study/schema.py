"""Our tables in a study's database. docs/results.md describes those that users may read."""

from typing import Any

import sqlalchemy as sql

TABLES = sql.MetaData()


def _table(name: str, key: dict[str, Any], **values: Any) -> sql.Table:
    return sql.Table(
        f"pcsearch_{name}",
        TABLES,
        *(
            sql.Column(column, kind, primary_key=True, autoincrement=False)
            for column, kind in ({"study": sql.Text} | key).items()
        ),
        *(sql.Column(column, kind, nullable=False) for column, kind in values.items()),
    )


STUDIES = _table("studies", {}, settings=sql.JSON, distributions=sql.JSON)
IMAGES = _table(
    "images",
    {"position": sql.Integer},
    image=sql.Text,
    digest=sql.Text,
    label=sql.Text,
    group_id=sql.Integer,
    fold=sql.Integer,
)
COHORTS = _table("cohorts", {}, content=sql.JSON)
FOLDS = _table(
    "folds",
    {"trial": sql.Integer, "fold": sql.Integer},
    probabilities=sql.JSON,
    metrics=sql.JSON,
    training_images=sql.Integer,
    seconds=sql.Double,
)
# A slot is a place in the study's plan, such as its 17th searched trial. The key lets one worker
# take it, and `beat` is the database's time when that worker last gave a sign of life.
CLAIMS = _table("claims", {"slot": sql.Text}, worker=sql.JSON, token=sql.Text, beat=sql.BigInteger)
