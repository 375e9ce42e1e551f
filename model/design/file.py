"""Reading a design from a preset or a TOML file, with overrides, and writing it back."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from spikewright.model.design import format_1
from spikewright.model.design.design import Design
from spikewright.model.design.keys import KNOWN_NAMES, PATH_KEYS
from spikewright.model.design.layer_keys import RENAMED
from spikewright.model.design.registry import find_kind, known_kinds
from spikewright.model.design.settings import (
    DEPTH_LIMIT,
    Settings,
    lower_case,
    parse_toml,
    read_toml,
    validate,
)
from spikewright.model.design.unused_keys import unused_keys
from spikewright.model.errors import InputError, suggest
from spikewright.model.files import write_atomically

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.toml"))}
DEFAULT_PRESET = "selective"
_TUNED_FOR_A_RULE = ("network", "neuron", "formats", "rule")
Keys = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]


def _merge(base: Keys, changes: Keys) -> Keys:
    merged = dict(base)
    for key, value in changes.items():
        old = base.get(key)
        both_tables = isinstance(old, dict) and isinstance(value, dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def flatten_keys(keys: Keys, prefix: str = "") -> Keys:
    """Nested tables as one, whose keys are dotted: `{"network.hidden": 200, ...}`."""
    flat: Keys = {}
    for key, value in keys.items():
        is_table = isinstance(value, dict)
        flat |= flatten_keys(value, f"{prefix}{key}.") if is_table else {prefix + key: value}
    return flat


def _without(keys: Keys, dotted: Iterable[str], prefix: str = "") -> Keys:
    return {
        key: _without(value, dotted, f"{prefix}{key}.") if isinstance(value, dict) else value
        for key, value in keys.items()
        if prefix + key not in dotted
    }


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, written = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write section.key=value, such as network.hidden=100.")
    return key, parse_value(written)


def parse_value(written: str) -> Any:
    """A value as it is typed on a command line: TOML, or else plain text."""
    try:
        return parse_toml(f"value = {written}")["value"]
    except tomllib.TOMLDecodeError:
        return written.strip()  # the shell has eaten the quotes


def _nest(key: str, value: Any) -> Keys:
    if key.count(".") >= DEPTH_LIMIT:
        raise InputError(f"{key[:40]}... is no key. Write section.key, such as network.hidden.")
    value = str(value) if isinstance(value, Path) else value
    for part in reversed(key.strip().lower().split(".")):
        value = {part: value}
    return dict(value)


def _anchor_paths(keys: Keys, folder: Path) -> Keys:
    """Make paths absolute, so that the design means the same from any folder."""

    def is_name(section: str, name: str) -> bool:
        if section == "data":
            return name in KNOWN_NAMES
        is_word = "." not in name and "/" not in name and not (folder / name).is_dir()
        return not name or (section == "energy" and is_word)

    for section, key in PATH_KEYS:
        table = keys.get(section)
        if isinstance(table, dict) and isinstance(text := table.get(key), str):
            if is_name(section, lower_case(text)):
                table[key] = lower_case(text)
            else:
                table[key] = str((folder / Path(text).expanduser()).resolve())
    return keys


def _read_overrides(overrides: Overrides) -> Keys:
    overrides = [overrides] if isinstance(overrides, str) else overrides
    pairs = overrides.items() if isinstance(overrides, Mapping) else map(_parse_override, overrides)
    keys: Keys = {}
    for key, value in pairs:
        keys = _merge(keys, _anchor_paths(_nest(key, value), Path.cwd()))
    return keys


def _replaces_front_end(keys: Keys, changes: Keys) -> bool:
    """Whether `changes` name another kind of front end, which the old one's keys do not suit."""
    old, new = (flatten_keys(each).get("front_end.kind") for each in (keys, changes))
    return None not in (old, new) and lower_case(old) != lower_case(new)


def given_keys(overrides: Overrides) -> Keys:
    """Overrides in any form, as a mapping of dotted keys."""
    return flatten_keys(_read_overrides(overrides))


def _preset_keys(keys: Keys) -> Keys:
    """What the preset supplies. A rule that is tuned in another preset brings that network."""
    rule = keys.get("rule")
    kind = lower_case(rule.get("kind")) if isinstance(rule, dict) else None
    rules_own = find_kind("rule", kind).model.preset if kind in known_kinds("rule") else None
    preset = lower_case(str(keys.get("preset", rules_own or DEFAULT_PRESET)))
    if preset not in PRESETS:
        raise InputError(f"preset cannot be '{preset}'. {suggest(preset, PRESETS)}")
    base = read_toml(PRESETS[preset])
    tuned = read_toml(PRESETS[preset if kind == base["rule"]["kind"] else rules_own or preset])
    if _replaces_front_end(base, keys):
        del base["front_end"]
    return base | {name: tuned.get(name, {}) for name in _TUNED_FOR_A_RULE} | {"preset": preset}


def _build(keys: Keys) -> Design:
    base = _preset_keys(keys)
    return validate(Design, _merge(base, keys) | {"preset": base["preset"]}, "The design")


def _build_from_used(keys: Keys) -> Design:
    return _build(_without(keys, unused_keys(_build(keys))))


def _own_keys(design: Design, changes: Keys) -> Keys:
    """The design's keys, less those that it owes to a preset that `changes` replace."""
    keys = design.model_dump(mode="json", exclude_unset=True)
    if _replaces_front_end(keys, changes):
        del keys["front_end"]
    before = _preset_keys(keys)
    after = _preset_keys(_merge(keys, changes))
    if before["rule"] == after["rule"]:
        return keys
    tuned = flatten_keys({name: before[name] for name in _TUNED_FOR_A_RULE})
    owed = {key for key, value in flatten_keys(keys).items() if tuned.get(key) == value}
    return _without(keys, owed | {"rule"})


def _refuse_unused(design: Design, given: Keys) -> None:
    unused = unused_keys(design)
    for key in flatten_keys(given):
        if key in unused:
            raise InputError(f"{key} has no effect with {unused[key]}. Remove it.")


def _load_file(source: str | Path, changes: Keys) -> Design:
    path = Path(source)
    if not path.is_file():
        raise InputError(
            f"'{source}' is neither a design file nor a preset. {suggest(source, PRESETS)}"
        )
    if not (keys := _anchor_paths(read_toml(path), path.parent)):
        raise InputError(f'{path} is empty. Start it with: preset = "{DEFAULT_PRESET}"')
    if path.read_text(encoding="utf-8-sig").startswith(format_1.RUN_HEADER):
        return _build(_merge(format_1.upgrade_keys(keys), changes))
    design = _build_from_used(_merge(keys, changes))
    # A file may list every key. It asks for an unused one only where it departs from the preset.
    as_written = _build(_merge(keys, changes))
    if as_written.model_dump() != design.model_dump():
        usual = flatten_keys(_build_from_used(keys).model_dump(mode="json"))
        named = flatten_keys(read_toml(PRESETS[design.preset]))
        filed = flatten_keys(_build(keys).model_dump(mode="json"))
        asked = {k: value for k, value in filed.items() if value not in (usual[k], named.get(k))}
        _refuse_unused(design, asked)
    return design


def _renamed(changes: Keys, source: str | Path | Design | None) -> Keys:
    """The changes, with any of `RENAMED` under its new name if they are to frozen layers."""
    flat = flatten_keys(changes)
    if not flat.keys() & RENAMED.keys():
        return changes
    choice = {key: flat[key] for key in ("preset", "rule.kind") if key in flat}
    if load_design(source, choice).rule.kind != "frozen":
        return changes
    return _read_overrides({RENAMED.get(key, key): value for key, value in flat.items()})


def revise_design(design: Design, overrides: Overrides) -> Design:
    """The design after overrides that a program chose. Any that it does not use are dropped."""
    changes = _renamed(_read_overrides(overrides), design)
    return _build_from_used(_merge(_own_keys(design, changes), changes))


def load_design(source: str | Path | Design | None = None, overrides: Overrides = ()) -> Design:
    """The design of a preset's name, a TOML file or another design, after overrides.

    These are texts such as "network.hidden=100", or a mapping such as {"network.hidden": 100}.
    A key that the design does not use is refused.
    """
    changes = _renamed(_read_overrides(overrides), source)
    if isinstance(source, Design):
        design = _build_from_used(_merge(_own_keys(source, changes), changes))
    elif source is None:
        design = _build(changes)
    elif isinstance(source, str) and lower_case(source) in PRESETS:
        design = _build({"preset": source} | changes)
    else:
        design = _load_file(source, changes)
    _refuse_unused(design, changes)
    return design


def _respell_paths(design: Design, respell: Callable[[Path], str]) -> Design:
    for name, key in PATH_KEYS:
        section = getattr(design, name)
        if (path := Path(dict(section).get(key, ""))).is_absolute():
            section = section.model_copy(update={key: respell(path)})
            design = design.model_copy(update={name: section})
    return design


def without_folders(design: Design) -> Design:
    """The design with each path cut to its file's name, for a file that gets passed around."""
    return _respell_paths(design, lambda path: path.name)


def _seen_from(design: Design, folder: Path) -> Design:
    """With paths relative to a folder, so that it can move together with what it refers to."""

    def relative(path: Path) -> str:
        if path.drive != folder.resolve().drive:
            return str(path)
        text = Path(os.path.relpath(path, folder.resolve())).as_posix()
        return text if "." in text else f"./{text}"  # a bare word could be a known name

    return _respell_paths(design, relative)


def design_to_toml(design: Design, folder: Path | None = None) -> str:
    """Every key that the design uses, for a file in `folder`, or else with bare file names."""
    shown = _seen_from(design, folder) if folder else without_folders(design)
    keys = _without(shown.model_dump(mode="json"), unused_keys(design))
    return tomli_w.dumps({name: value for name, value in keys.items() if value != {}})


def _commented(settings: Settings, section: str, unused: Iterable[str]) -> list[str]:
    lines = []
    tables = []
    values = settings.model_dump(mode="json")
    for key, field in type(settings).model_fields.items():
        dotted = f"{section}.{key}".lstrip(".")
        if key not in values:
            continue
        if isinstance(inner := getattr(settings, key), Settings):
            tables += _commented(inner, dotted, unused)
        elif isinstance(inner, dict) and dotted not in unused:
            tables += [f"\n# {field.description}", tomli_w.dumps(_nest(dotted, values[key]))]
        elif dotted not in unused:
            line = tomli_w.dumps({key: values[key]}).strip()
            # `fpga` chooses the [hardware] keys that a design leaves out, so those stay out.
            unset = section == "hardware" and key not in settings.model_fields_set
            lines.append(f"{'# ' * unset}{line}  # {field.description}")
    heading = [f"\n[{section}]"] if section and lines else []
    return heading + lines + tables


def save_design(design: Design, path: str | Path, *, overwrite: bool = False) -> Path:
    """Write a design file with every key that the design uses, and its meaning."""
    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(
            f"{path} exists. Choose another file with -o, or replace it with --overwrite."
        )
    lines = _commented(_seen_from(design, path.parent), "", unused_keys(design))
    write_atomically(path, "\n".join(lines) + "\n")
    return path
