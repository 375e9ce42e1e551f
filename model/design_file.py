"""Reading a design from a preset or a TOML file, with overrides, and writing it back."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from spikewright.model.data.catalogue import KNOWN_NAMES
from spikewright.model.design import Design
from spikewright.model.errors import InputError, suggest
from spikewright.model.learners import KINDS, find_learner
from spikewright.model.settings import lower_case, read_toml, validate

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
DEFAULT_PRESET = "selective"


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        both_tables = isinstance(old, dict) and isinstance(value, dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _parse_override(text: str) -> dict[str, Any]:
    key, equals, written = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write section.key=value, such as network.hidden=100.")
    parts = key.strip().lower().split(".")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        value = written.strip()  # the shell has eaten the quotes
    for part in reversed(parts):
        value = {part: value}
    return dict(value)


def _anchor_paths(keys: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make paths absolute, so that the design means the same from any folder."""

    def anchor(section: str, key: str, is_name: Any) -> None:
        table = keys.get(section)
        if isinstance(table, dict) and isinstance(text := table.get(key), str):
            name = lower_case(text)
            table[key] = (
                name if is_name(name) else str((folder / Path(text).expanduser()).resolve())
            )

    anchor("data", "source", KNOWN_NAMES.__contains__)
    anchor("energy", "technology", lambda name: "." not in name and "/" not in name)
    return keys


def _read_keys(source: str | Path) -> dict[str, Any]:
    path = Path(source)
    if lower_case(source) in PRESETS:
        return {"preset": source}
    if not path.is_file():
        raise InputError(
            f"'{source}' is neither a design file nor a preset. {suggest(source, PRESETS)}"
        )
    if not (keys := read_toml(path)):
        raise InputError(f'{path} is empty. Start it with: preset = "{DEFAULT_PRESET}"')
    return _anchor_paths(keys, path.parent)


def load_design(source: str | Path | None = None, overrides: Iterable[str] = ()) -> Design:
    """The design of a preset's name or a TOML file, after `section.key=value` overrides."""
    keys = {} if source is None else _read_keys(source)
    for override in overrides:
        keys = _merge(keys, _anchor_paths(_parse_override(override), Path.cwd()))
    rule = keys.get("rule")
    kind = lower_case(rule.get("kind")) if isinstance(rule, dict) else None
    usual = find_learner(kind).preset if kind in KINDS else DEFAULT_PRESET
    preset = lower_case(str(keys.get("preset", usual)))
    if preset not in PRESETS:
        raise InputError(f"preset cannot be '{preset}'. {suggest(preset, PRESETS)}")
    base = read_toml(PRESETS[preset])
    return validate(Design, _merge(base, keys) | {"preset": preset}, "The design")


def design_to_toml(design: Design) -> str:
    return tomli_w.dumps(design.model_dump(mode="json"))
