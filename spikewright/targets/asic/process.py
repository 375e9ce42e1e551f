"""A process file: all that layout needs to know of a process, and where its files lie."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from spikewright.energy.macro_pins import MacroPins, Name
from spikewright.energy.technology import SHIPPED as TECHNOLOGIES
from spikewright.energy.technology import Price, Technology, load_technology
from spikewright.model.design.settings import Settings, lower_case, read_toml, validate
from spikewright.model.errors import InputError, errors_naming, suggest

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("processes").glob("*.toml"))}
USUAL_PROCESS = "ihp-sg13g2"
# These all go into scripts, so they hold nothing that Tcl, Yosys or Verilog would act on.
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_*][A-Za-z0-9_.*!-]*$")]
KitPath = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]([A-Za-z0-9_./-]|\{macro\})*$")]
CellPin = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*/[A-Za-z_][A-Za-z0-9_]*$")]


class Files(Settings):
    """The `[files]` table: paths within the design kit. `{macro}` stands for a macro's name."""

    technology_lef: KitPath
    cells_lef: KitPath
    cells_liberty: KitPath
    extraction_rules: KitPath
    macro_lef: KitPath
    macro_liberty: KitPath
    macro_gds: KitPath


class Gate(Settings):
    """`cells.clock_gate`: the cell that stops a clock, its pins, and what it drives unbuffered."""

    cell: Name
    clock: Name
    enable: Name
    output: Name
    low: list[Name] = Field(default_factory=list)
    fanout: int = Field(24, ge=1)


class Cells(Settings):
    """The `[cells]` table: the cells that layout places by name. docs/asic.md lists the keys."""

    site: Name
    site_um: tuple[Price, Price]
    clock_gate: Gate
    tie_high: CellPin
    tie_low: CellPin
    buffer: Name
    clock_buffers: list[Name] = Field(min_length=1)
    diode: Name
    fillers: list[Name] = Field(min_length=1)
    dont_use: list[Word] = Field(default_factory=list)
    tap: Name | None = None
    tap_distance_um: Price = 14


class Layer(Settings):
    """A row of `layers`: a metal layer, and the pitch of its tracks in x and in y."""

    name: Name
    pitch_um: tuple[Price, Price]


class Routing(Settings):
    """The `[routing]` table. Resistance and capacitance are for a µm, in the Liberty's units."""

    layers: list[Layer] = Field(min_length=2)
    signal_layers: tuple[Name, Name]
    pin_layers: tuple[Name, Name]
    resistance: Price
    capacitance: Price
    density: float = Field(0.6, ge=0.1, le=0.9)


class Straps(Settings):
    """The power wires on one layer. Supply and ground take turns, and `pitch_um` spans both."""

    layer: Name
    width_um: Price
    pitch_um: Price


class Power(Settings):
    """The `[power]` table: the pins of cells and macros, and the grid that feeds them."""

    supply_pins: list[Word] = Field(min_length=1)
    ground_pins: list[Word] = Field(min_length=1)
    macro_supply_pins: list[Word] = Field(min_length=1)
    macro_ground_pins: list[Word] = Field(min_length=1)
    rail_layer: Name
    rail_width_um: Price
    vertical: Straps
    horizontal: Straps
    macro_pin_layer: Name
    over_macros: Straps


class Outline(Settings):
    """A macro's name, with its width and height."""

    name: Name
    size_um: tuple[Price, Price]


class Family(Settings):
    """An entry of `[[srams]]`: macros that have the same pins."""

    pins: MacroPins
    macros: list[Outline] = Field(min_length=1)


class Process(Settings):
    """A process file, checked. docs/asic.md describes how to write one.

    Attributes:
        name: The design kit's name, which is its folder in `PDK_ROOT`.
        technology: The table with its macros' sizes and prices, shipped or beside this file.
    """

    name: Word
    technology: str
    files: Files
    cells: Cells
    routing: Routing
    power: Power
    srams: list[Family] = Field(min_length=1)

    @property
    def macro_folder(self) -> Path:
        """The folder within the design kit that holds every macro's Liberty file."""
        return Path(self.files.macro_liberty.partition("{")[0] + "_").parent

    def macro_pins(self) -> dict[str, MacroPins]:
        """The pins of each macro, by its name."""
        return {each.name: family.pins for family in self.srams for each in family.macros}

    def macro_sizes(self) -> dict[str, tuple[float, float]]:
        """The width and height of each macro in µm, by its name."""
        return {each.name: each.size_um for family in self.srams for each in family.macros}

    def load_technology(self) -> Technology:
        """Its table, with only the macros that this process describes."""
        technology = load_technology(self.technology)
        priced = {macro.name: macro for macro in technology.macros}
        macros = []
        for name, pins in self.macro_pins().items():
            if name not in priced:
                raise InputError(
                    f"{technology.name} has no macro {name}. Add it to that table, or remove it "
                    f"from the process {self.name}."
                )
            unmasked = {} if pins.mask else {"mask_bits": priced[name].bits}
            macros.append(priced[name].model_copy(update=unmasked))
        return technology.model_copy(update={"macros": macros})

    def paths(self, macros: list[str]) -> dict[str, list[str]]:
        """The `lef`, `liberty` and `rules` files that a layout with these macros reads."""
        files = self.files
        lefs = [files.macro_lef.format(macro=name) for name in macros]
        libraries = [files.macro_liberty.format(macro=name) for name in macros]
        return {
            "lef": list(dict.fromkeys([files.technology_lef, files.cells_lef, *lefs])),
            "liberty": list(dict.fromkeys([files.cells_liberty, *libraries])),
            "rules": [files.extraction_rules],
        }


def load_process(name_or_file: str | Path) -> Process:
    """Read and check a shipped process, or a user's TOML file."""
    path = SHIPPED.get(lower_case(str(name_or_file)), Path(name_or_file))
    if not path.is_file():
        raise InputError(
            f"The process '{name_or_file}' is neither a file nor a shipped name. "
            + suggest(name_or_file, SHIPPED)
        )
    keys = read_toml(path)
    with errors_naming(path):
        process = validate(Process, keys, "the process")
    if lower_case(process.technology) in TECHNOLOGIES:
        return process
    return process.model_copy(update={"technology": str(path.parent / process.technology)})


def find_kit(process: Process, given: str | Path | None) -> Path | None:
    """The folder of the design kit: `given`, or else the process's own in `PDK_ROOT`, if set."""
    root = given or os.environ.get("PDK_ROOT")
    if not root:
        return None
    for folder in (Path(root), Path(root) / process.name):
        if (folder / process.files.cells_liberty).is_file():
            return folder.resolve()
    if not given:  # the variable may serve another process
        return None
    raise InputError(
        f"{given} has no {process.files.cells_liberty}. Give the folder of the design kit "
        f"{process.name} with --pdk."
    )
