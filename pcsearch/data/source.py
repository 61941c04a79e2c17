"""Where the images are, and how to read their labels."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from pcsearch.config.documents import Value
from pcsearch.config.task import Merges
from pcsearch.data.conditions import Condition, conditions_in
from pcsearch.data.text import tidy
from pcsearch.errors import InputError


class Data(Value):
    """A folder or table of images, with the command line's data options."""

    path: Path = Path("data")
    where: dict[str, str] = Field(default_factory=dict)
    image_column: str | None = None
    clinical: tuple[Path, ...] = ()
    clinical_id: str | None = None
    label: str | None = None
    merge: Merges = Field(default_factory=dict)
    unit: str | None = None
    group: str | None = None
    site: str | None = None
    positive: str | None = None
    pattern: str | None = None
    folds: int | None = Field(default=None, ge=2, le=100)
    fold_column: str | None = None
    test_fraction: float | None = Field(default=None, ge=0.05, le=0.5)
    skip_unreadable: bool = False
    same_patients: Literal["yes", "no"] | None = None

    @field_validator("clinical", mode="before")
    @classmethod
    def _may_be_one_sheet(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Path) else given

    def absolute(self) -> "Data":
        """The same options, with paths that hold from any working folder."""
        return self.changed(
            path=self.path.resolve(), clinical=[sheet.resolve() for sheet in self.clinical]
        )

    @property
    def has_no_ids(self) -> bool:
        """Whether the user said, with `--group none`, that no column names a patient."""
        return (self.group or "").lower() == "none"

    @property
    def same_as_trained(self) -> str | None:
        """The user's word on whether an id that a model was trained on is the same person."""
        return self.same_patients or ("no" if self.has_no_ids else None)

    def conditions(self) -> list[Condition]:
        return conditions_in(self.where)

    def given(self) -> dict[str, Any]:
        """The options that were set, and not merely left at their defaults."""
        return {name: value for name, value in self if value and name in self.model_fields_set}

    def arguments(self) -> list[str]:
        """The options as they are typed."""
        words = ["--data", str(self.path)]
        for condition in self.conditions():
            words += ["--where", str(condition)]
        for sheet in self.clinical:
            words += ["--clinical", str(sheet)]
        for name, members in self.merge.items():
            csv.writer(text := io.StringIO(), lineterminator="").writerow(members)
            words += ["--merge", f"{name}={text.getvalue()}"]
        others = self.model_dump(exclude={"path", "where", "clinical", "merge"})
        for name, value in others.items():
            flag = "--" + name.replace("_", "-")
            if value:
                words += [flag] if value is True else [flag, str(value)]
        return words


DataLike = Data | str | Path
Purpose = Literal["cross-validate", "train", "evaluate", "predict"]


def parse_merges(texts: Iterable[str]) -> Merges:
    """The merges in texts such as 'benign=normal,polyp'. A label with a comma goes in quotes."""
    merges: Merges = {}
    for text in texts:
        name, _, listed = map(tidy, text.partition("="))
        members = [tidy(one) for one in next(csv.reader([listed], skipinitialspace=True))]
        if not name or not members or not all(members):
            raise InputError(
                f"--merge {text!r} needs a new class and the labels that it stands for, as in "
                "benign=normal,polyp."
            )
        merges[name] = (*merges.get(name, ()), *members)
    return merges


def as_data(data: DataLike) -> Data:
    return data if isinstance(data, Data) else Data(path=Path(data))
