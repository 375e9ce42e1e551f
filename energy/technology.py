"""A technology file: the prices of units, cells and memories."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from spikewright.model.design.settings import Settings, lower_case, read_toml, validate
from spikewright.model.errors import InputError, errors_naming, suggest

SHIPPED = {
    path.stem: path for path in sorted((Path(__file__).parent / "technologies").glob("*.toml"))
}
Price = Annotated[float, Field(gt=0)]
_ROOT_WIRE = 0.2  # its energy, in pulses of a flip-flop


class CellPrice(Settings):
    """An entry of `[logic.cells]`: a gate type's energy for a toggle, its leakage and its area."""

    toggle_pj: Price
    leakage_nw: Price | None = None
    area_um2: Price | None = None


class Switching(Settings):
    """A block's activity, as measured on a reference core: `[logic.measured.<family>.<block>]`.

    Attributes:
        toggle_rate: The share of its cells that switch in an operation, or in a cycle of control.
        clock_rate: The clock pulses that each of its flip-flops gets in that time.
        size: Its area when mapped to the library, over the area of its generic Yosys cells.
        critical_path_ns: For control, the reference core's longest path, which limits the clock.
    """

    toggle_rate: float = Field(ge=0)
    clock_rate: float = Field(ge=0)
    size: Price = 1
    critical_path_ns: Price | None = None


class LayoutPrices(Settings):
    """The `[logic.layout]` table, which prices clocks, small memories and the wires to memories.

    Attributes:
        flip_flop_um2, flip_flop_nw: A flip-flop's area and leakage.
        pulse_pj: The energy of a pulse at its clock pin.
        gate_pj: That at the clock pin of a closed clock gate. Without it, no clock can stop.
        wire_pj_per_mm: The energy of one edge on a wire.
    """

    flip_flop_um2: Price
    flip_flop_nw: float = Field(ge=0)
    pulse_pj: Price
    gate_pj: Price | None = None
    wire_pj_per_mm: Price

    @property
    def side_um(self) -> float:
        """The root of a flip-flop's area. Wires between near cells are in proportion to it."""
        return float(self.flip_flop_um2**0.5)

    @property
    def idle_pj(self) -> float | None:
        """A cycle of a resting core: one closed gate, and the short wire from the clock's port."""
        return self.gate_pj and self.gate_pj + _ROOT_WIRE * self.pulse_pj

    def scaled(self, energy: float, area: float, leakage: float) -> LayoutPrices:
        """Those of another process, from its factors for a cell. Wires shrink with the cells."""
        return LayoutPrices(
            flip_flop_um2=self.flip_flop_um2 * area,
            flip_flop_nw=self.flip_flop_nw * leakage,
            pulse_pj=self.pulse_pj * energy,
            gate_pj=self.gate_pj and self.gate_pj * energy,
            wire_pj_per_mm=self.wire_pj_per_mm * energy / area**0.5,
        )


class Logic(Settings):
    """The `[logic]` table, which prices a block by its cells.

    Attributes:
        toggle_rate: The share of a block's cells that switch in an operation, unless measured.
        control_toggle_rate: The same for a cycle of control.
        clock_pj_per_flip_flop: The energy of one clock pulse. Without it, clocks are not priced.
        cells: The price of each gate type. `any` stands for the types not listed.
        measured: The measured switching, by family of core and by block.
        layout: Without it, no memory is of flip-flops, and the wires to memories are not priced.
    """

    toggle_rate: float = Field(gt=0, le=1)
    control_toggle_rate: float = Field(0.02, gt=0, le=1)
    clock_pj_per_flip_flop: Price | None = None
    cells: dict[str, CellPrice]
    measured: dict[str, dict[str, Switching]] = Field(default_factory=dict)
    layout: LayoutPrices | None = None


class ScaledLogic(Settings):
    """The `[logic_from]` table: a shipped `technology`'s logic, times a factor for each figure."""

    technology: str
    energy: Price
    area: Price
    leakage: Price

    def resolve(self) -> Logic:
        """The scaled `[logic]` table. Critical paths do not carry over."""
        if self.technology not in SHIPPED:
            raise InputError(f"logic_from.technology: {suggest(self.technology, SHIPPED)}")
        logic = load_technology(self.technology).logic
        keys = logic.model_dump(exclude_none=True)
        if logic.layout:
            keys["layout"] = logic.layout.scaled(self.energy, self.area, self.leakage)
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
    """A row of `[[values]]`: the energy to read and to write `bits` bits."""

    bits: int = Field(ge=1)
    read_pj: Price
    write_pj: Price


class Macro(ValuePrice):
    """A row of `[[macros]]`: an SRAM macro of `words` × `bits`. Energies are for one word.

    `mask_bits` is the fewest bits that it can write alone: 8 for a mask of bytes, or else `bits`
    if it has no mask.
    """

    name: str
    words: int = Field(ge=1)
    mask_bits: int = Field(1, ge=1)
    leakage_nw: Price
    area_um2: Price


class Sram(ValuePrice):
    """A row of `[[srams]]`: an SRAM of `kib` KiB in words of `bits`. Energies are for one word."""

    kib: Price
    leakage_nw: Price
    area_um2: Price


class Technology(Settings):
    """A technology file, checked. docs/energy.md describes how to write one.

    Attributes:
        name: What results call it.
        source: Where its figures are from.
        logic_source: The same for `logic`, where that differs.
        units: The pJ of one operation of an arithmetic unit, by `<unit>_<compute bits>`.
        blocks: The units that one operation of each block takes.
        logic: The prices of cells, for the blocks that `units` do not cover.
        values, macros, srams: The prices of memory. Exactly one of the three has rows.
    """

    name: str
    source: str
    logic_source: str = ""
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
    keys = read_toml(path)
    with errors_naming(path):
        return validate(Technology, keys, "the technology")
