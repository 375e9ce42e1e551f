"""Reading a design from a preset or a TOML file, with overrides, and writing it back."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from spikewright.model.data.catalogue import KNOWN_NAMES
from spikewright.model.design import Design
from spikewright.model.errors import InputError, suggest
from spikewright.model.files import write_atomically
from spikewright.model.learners import find_learner, known_kinds
from spikewright.model.settings import Settings, lower_case, read_toml, validate

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
DEFAULT_PRESET = "selective"


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        both_tables = isinstance(old, dict) and isinstance(value, dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, written = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write section.key=value, such as network.hidden=100.")
    return key, parse_value(written)


def parse_value(written: str) -> Any:
    try:
        return tomllib.loads(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        return written.strip()  # the shell has eaten the quotes


def _nest(key: str, value: Any) -> dict[str, Any]:
    value = str(value) if isinstance(value, Path) else value
    for part in reversed(key.strip().lower().split(".")):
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

    def is_shipped(name: str) -> bool:
        return not name or ("." not in name and "/" not in name and not (folder / name).is_dir())

    anchor("data", "source", KNOWN_NAMES.__contains__)
    anchor("rule", "file", lambda name: not name)
    for key in ("technology", "memory"):
        anchor("energy", key, is_shipped)
    return keys


def _read_keys(source: str | Path) -> dict[str, Any]:
    path = Path(source)
    if isinstance(source, str) and lower_case(source) in PRESETS:
        return {"preset": source}
    if not path.is_file():
        raise InputError(
            f"'{source}' is neither a design file nor a preset. {suggest(source, PRESETS)}"
        )
    if not (keys := read_toml(path)):
        raise InputError(f'{path} is empty. Start it with: preset = "{DEFAULT_PRESET}"')
    return _anchor_paths(keys, path.parent)


def load_design(
    source: str | Path | Design | None = None, overrides: Iterable[str] | Mapping[str, Any] = ()
) -> Design:
    """The design of a preset's name, a TOML file or another design, after overrides.

    These are texts such as "network.hidden=100", or a mapping such as {"network.hidden": 100}.
    """
    if isinstance(source, Design):
        keys = source.model_dump(mode="json", exclude_unset=True)
    else:
        keys = {} if source is None else _read_keys(source)
    overrides = [overrides] if isinstance(overrides, str) else overrides
    changes = (
        overrides.items() if isinstance(overrides, Mapping) else map(_parse_override, overrides)
    )
    for key, value in changes:
        keys = _merge(keys, _anchor_paths(_nest(key, value), Path.cwd()))
    rule = keys.get("rule")
    kind = lower_case(rule.get("kind")) if isinstance(rule, dict) else None
    usual = find_learner(kind).preset if kind in known_kinds() else DEFAULT_PRESET
    preset = lower_case(str(keys.get("preset", usual)))
    if preset not in PRESETS:
        raise InputError(f"preset cannot be '{preset}'. {suggest(preset, PRESETS)}")
    base = read_toml(PRESETS[preset])
    return validate(Design, _merge(base, keys) | {"preset": preset}, "The design")


def design_to_toml(design: Design) -> str:
    return tomli_w.dumps(design.model_dump(mode="json"))


def _commented(settings: Settings, section: str) -> list[str]:
    lines, tables = [f"\n[{section}]"] * bool(section), []
    values = settings.model_dump(mode="json")
    for key, field in type(settings).model_fields.items():
        if isinstance(inner := getattr(settings, key), Settings):
            tables += _commented(inner, f"{section}.{key}".lstrip("."))
            continue
        line = tomli_w.dumps({key: values[key]}).strip()
        # `fpga` chooses the [hardware] keys that a design leaves out, so those stay out.
        unset = section == "hardware" and key not in settings.model_fields_set
        lines.append(f"{'# ' * unset}{line}  # {field.description}")
    return lines + tables


def save_design(design: Design, path: str | Path, *, overwrite: bool = False) -> Path:
    """Write a design file with every key and its meaning."""
    if Path(path).exists() and not overwrite:
        raise InputError(
            f"{path} exists. Choose another file with -o, or replace it with --overwrite."
        )
    write_atomically(Path(path), "\n".join(_commented(design, "")) + "\n")
    return Path(path)
