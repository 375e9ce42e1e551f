"""A technology file: the prices of units, cells and memories."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from spikewright.model.design.settings import Settings, lower_case, read_toml, validate
from spikewright.model.errors import InputError, suggest

SHIPPED = {
    path.stem: path for path in sorted((Path(__file__).parent / "technologies").glob("*.toml"))
}
Price = Annotated[float, Field(gt=0)]


class Cell(Settings):
    toggle_pj: Price
    leakage_nw: Price | None = None
    area_um2: Price | None = None


class Switching(Settings):
    """In one operation of a block, or one cycle of control."""

    toggle_rate: float = Field(ge=0)  # the share of its cells that switch
    clock_rate: float = Field(ge=0)  # and the clock pulses for each of its flip-flops
    size: Price = 1  # its mapped area, over that of its Yosys cells
    critical_path_ns: Price | None = None  # for control: the reference core's, to limit the clock


class Logic(Settings):
    toggle_rate: float = Field(gt=0, le=1)
    control_toggle_rate: float = Field(0.02, gt=0, le=1)
    clock_pj_per_flip_flop: Price | None = None
    cells: dict[str, Cell]  # by gate type; `any` stands for the types not listed
    measured: dict[str, dict[str, Switching]] = Field(default_factory=dict)  # by family and block


class ScaledLogic(Settings):
    """The logic of a shipped technology, times these factors."""

    technology: str
    energy: Price
    area: Price
    leakage: Price

    def resolve(self) -> Logic:
        if self.technology not in SHIPPED:
            raise InputError(f"logic_from.technology: {suggest(self.technology, SHIPPED)}")
        keys = load_technology(self.technology).logic.model_dump(exclude_none=True)
        factors = {"toggle_pj": self.energy, "area_um2": self.area, "leakage_nw": self.leakage}
        for cell in keys["cells"].values():
            cell |= {name: value * factors[name] for name, value in cell.items()}
        for blocks in keys["measured"].values():
            for switching in blocks.values():
                switching.pop("critical_path_ns", None)  # another process has other delays
        if "clock_pj_per_flip_flop" in keys:
            keys["clock_pj_per_flip_flop"] *= self.energy
        return Logic.model_validate(keys)


class ValuePrice(Settings):
    bits: int = Field(ge=1)
    read_pj: Price
    write_pj: Price


class Macro(ValuePrice):
    name: str
    words: int = Field(ge=1)
    leakage_nw: Price
    area_um2: Price


class Sram(ValuePrice):
    kib: Price
    leakage_nw: Price
    area_um2: Price


class Technology(Settings):
    name: str
    source: str
    logic_source: str = ""  # where it differs from `source`
    units: dict[str, Price] = Field(default_factory=dict)
    blocks: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    logic: Logic
    values: list[ValuePrice] = Field(default_factory=list)
    macros: list[Macro] = Field(default_factory=list)
    srams: list[Sram] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _scale_logic(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "logic_from" in keys and "logic" not in keys:
            keys = dict(keys)
            keys["logic"] = validate(ScaledLogic, keys.pop("logic_from"), "logic_from").resolve()
        return keys

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if sum(map(bool, (self.values, self.macros, self.srams))) != 1:
            raise InputError("needs one of [[values]], [[macros]] and [[srams]] to price memories.")
        if len({(row.kib, row.bits) for row in self.srams}) < len(self.srams):
            raise InputError("has two [[srams]] of the same size and width. Remove one.")
        if len({price.bits for price in self.values}) < len(self.values):
            raise InputError("has two [[values]] of the same width. Remove one.")
        known = sorted({name.rpartition("_")[0] for name in self.units})
        for block, units in self.blocks.items():
            for unit in units:
                if "{weight}" not in unit and unit not in known:
                    advice = suggest(unit, known) if known else "Add it."
                    raise InputError(
                        f"blocks.{block} takes '{unit}', which [units] lacks. {advice}"
                    )
        return self


def _locate(name_or_file: str) -> Path:
    path = SHIPPED.get(lower_case(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"The technology '{name_or_file}' is neither a file nor a shipped name. "
            + suggest(name_or_file, SHIPPED)
        )
    return path


def technology_files(name_or_file: str) -> list[Path]:
    """A technology's own file, and those that it takes its logic from."""
    path = _locate(name_or_file)
    scaled = read_toml(path).get("logic_from")
    base = str(scaled.get("technology")) if isinstance(scaled, dict) else ""
    return [path, *(technology_files(base) if base in SHIPPED else [])]


def load_technology(name_or_file: str) -> Technology:
    """Read and check a shipped technology, or a user's TOML file."""
    path = _locate(name_or_file)
    try:
        return validate(Technology, read_toml(path), "the technology")
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
