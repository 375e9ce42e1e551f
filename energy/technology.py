"""A technology file: the prices of units, cells and memories."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from spikewright.model.errors import InputError, suggest
from spikewright.model.settings import Settings, lower_case, read_toml, validate

SHIPPED = {
    path.stem: path for path in sorted((Path(__file__).parent / "technologies").glob("*.toml"))
}
Price = Annotated[float, Field(gt=0)]


class Cell(Settings):
    toggle_pj: Price
    leakage_nw: Price | None = None
    area_um2: Price | None = None


class Logic(Settings):
    toggle_rate: float = Field(gt=0, le=1)
    clock_pj_per_flip_flop: Price | None = None
    cells: dict[str, Cell]  # by gate type; `any` stands for the types not listed


class ValuePrice(Settings):
    bits: int = Field(ge=1)
    read_pj: Price
    write_pj: Price


class Macro(ValuePrice):
    name: str
    words: int = Field(ge=1)
    leakage_nw: Price
    area_um2: Price


class Technology(Settings):
    name: str
    source: str
    units: dict[str, Price] = Field(default_factory=dict)
    blocks: dict[str, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    logic: Logic
    values: list[ValuePrice] = Field(default_factory=list)
    macros: list[Macro] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if bool(self.values) == bool(self.macros):
            raise InputError("needs either [[values]] or [[macros]] to price memories, not both.")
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


def load_technology(name_or_file: str) -> Technology:
    path = SHIPPED.get(lower_case(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"The technology '{name_or_file}' is neither a file nor a shipped name. "
            + suggest(name_or_file, SHIPPED)
        )
    try:
        return validate(Technology, read_toml(path), "the technology")
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
