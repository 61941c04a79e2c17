"""Validated, frozen values and their YAML form."""

import hashlib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from pcsearch.errors import InputError
from pcsearch.files import CONFIG_ENDINGS, check_output, replacing

FORMAT_VERSION = 3
MAX_BYTES = 8 << 20  # room for the digests of a test set of the most images


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def changed(self, **fields: Any) -> Self:
        return type(self)(**{**dict(self), **fields})

    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class Document(Value):
    """A value that is saved, and so carries a format version."""

    format_version: int = FORMAT_VERSION

    @field_validator("format_version")
    @classmethod
    def _is_brought_up_to_date(cls, version: int) -> int:
        """Later versions only add keys with defaults. A study's settings are migrated first."""
        if version > FORMAT_VERSION:
            raise ValueError(f"this pcsearch reads up to {FORMAT_VERSION}. Upgrade pcsearch")
        return FORMAT_VERSION

    @classmethod
    def parse(cls, content: object, *, origin: object) -> Self:
        if not isinstance(content, Mapping):
            raise InputError(f"{origin} should hold 'key: value' lines, but does not.")
        version = content.get("format_version", FORMAT_VERSION)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{origin} has format version {version}, and this pcsearch reads up to "
                f"{FORMAT_VERSION}. Upgrade pcsearch."
            )
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{origin} is not valid:\n{describe_faults(error)}") from None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        path = Path(path)
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over 8 MB, too large for a pcsearch YAML file.")
        try:
            with path.open("rb") as file:
                content = yaml.load(file, _StrictLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not valid YAML. Mend this:\n{error}") from None
        return cls.parse(content, origin=path)

    def save(self, path: str | Path, *, comment: str = "") -> None:
        check_output(Path(path), overwrite=True, endings=CONFIG_ENDINGS)
        header = "".join(f"# {line}\n" for line in comment.splitlines())
        body = yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
        with replacing(Path(path)) as scratch:
            scratch.write_text(header + body, encoding="utf-8")


def describe_faults(error: ValidationError) -> str:
    lines = []
    for fault in error.errors():
        place = ".".join(str(part) for part in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            close = get_close_matches(str(fault["loc"][-1]), _keys(Value), n=1)
            misspelt = close and close[0] != fault["loc"][-1]
            hint = f"Did you mean {close[0]!r}?" if misspelt else "Check its place and indentation."
            message = f"unknown key. {hint}"
        elif isinstance(fault["input"], str | int | float):
            message += f" (got {fault['input']!r})"
        lines.append(f"  {place}: {message}" if place else f"  {message}")
    return "\n".join(lines)


def _keys(kind: type[Value]) -> set[str]:
    return set(kind.model_fields).union(*map(_keys, kind.__subclasses__()))


class _StrictLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which would hide a user's edit."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)
