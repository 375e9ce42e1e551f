"""Strict, frozen settings read from TOML, with errors that name the key and the fix."""

import tomllib
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from spikewright.model.errors import InputError, suggest

FILE_BYTES_LIMIT = 1 << 20
DEPTH_LIMIT = 16


def lower_case(value: Any) -> Any:
    """Text without its outer spaces and in lower case. Any other value is left as it is."""
    return value.strip().lower() if isinstance(value, str) else value


def words_in(annotation: Any) -> list[str]:
    """The words that a field's type allows."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for part in get_args(annotation) for word in words_in(part)]


class Settings(BaseModel):
    """A section of a file of settings. It cannot be changed, and refuses keys that it lacks."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_spelling(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        checked = {}
        for key, value in keys.items():
            if key not in cls.model_fields:
                raise InputError(f"has no key '{key}'. {suggest(key, cls.model_fields)}")
            annotation = cls.model_fields[key].annotation
            words = words_in(annotation)
            if isinstance(value, bool) and annotation is not bool:
                raise InputError(f"{key} cannot be {str(value).lower()}: it is not a switch.")
            if words and isinstance(value, str) and not value.strip().isdigit():
                value = lower_case(value)
                if value not in words:
                    raise InputError(f"{key} cannot be '{value}'. {suggest(value, words)}")
            checked[key] = value
        return checked


def _describe(error: ErrorDetails, keys: Any, subject: str) -> str:
    path = []
    for part in error["loc"]:  # pydantic appends the names of a union's members
        if isinstance(keys, list) or (isinstance(keys, dict) and part in keys):
            keys = keys[part]  # type: ignore[index]
        elif error["type"] != "missing":
            break
        path.append(str(part))
    where = ".".join(path) or subject
    context = error.get("ctx", {})
    if error["type"] == "missing":
        return f"{where} is missing. Add it."
    if not isinstance(error["input"], dict):
        where += f" = {error['input']!r}"
    if "error" in context:
        return f"{where}: {context['error']}"
    if error["type"] == "model_type":
        return f"{where}: this is a section. Write [{path[-1]}] with its keys below."
    bound = context.get("ge", context.get("le"))
    nearest = "" if bound is None else f" The nearest valid value is {bound}."
    return f"{where}: {error['msg'].removeprefix('Input ')}.{nearest}"


def validate[Loaded: Settings](kind: type[Loaded], keys: dict[str, Any], subject: str) -> Loaded:
    """`keys` as settings of this kind, or an `InputError` about `subject` and its first bad key."""
    try:
        return kind.model_validate(keys)
    except ValidationError as error:
        raise InputError(_describe(error.errors()[0], keys, subject)) from None


def fold_keys(table: dict[str, Any]) -> dict[str, Any]:
    """The same table with keys in lower case, at every depth."""

    def fold(value: Any) -> Any:
        if isinstance(value, list):
            return [fold(each) for each in value]
        return fold_keys(value) if isinstance(value, dict) else value

    folded = {key.strip().lower(): fold(value) for key, value in table.items()}
    if len(folded) < len(table):
        raise InputError(f"Two of the keys {', '.join(table)} differ only in case. Remove one.")
    return folded


def parse_toml(text: str) -> dict[str, Any]:
    """TOML as tables, which are nested no deeper than any later step can follow."""
    too_deep = InputError(f"Keys are nested over {DEPTH_LIMIT} deep, the limit. Is it a design?")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [table]
    for _ in range(DEPTH_LIMIT):
        nests = [each for each in level if isinstance(each, dict | list)]
        level = [v for each in nests for v in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise too_deep
    return table


def read_toml(path: Path) -> dict[str, Any]:
    """A file's keys, with their names in the usual spelling."""
    if path.stat().st_size > FILE_BYTES_LIMIT:
        raise InputError(f"{path} is over 1 MiB, too large for settings. Is it the right file?")
    try:
        return fold_keys(parse_toml(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Write key = value, with text in straight quotes "
            "and Windows paths in single quotes."
        ) from None
