"""Pricing a core after layout, with its memories and its real wires."""

from collections import Counter

import numpy as np

from spikewright.energy.estimate import Estimate
from spikewright.energy.gates.measure import Gates, Measured
from spikewright.energy.gates.netlist import Netlist
from spikewright.energy.gates.routed import Routed
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.memory_prices import ACCESSES, FLIP_FLOPS, MemoryPrice
from spikewright.hw.hardware import Hardware
from spikewright.hw.sequencer.words import depth_of
from spikewright.hw.shell.core import REST_CYCLES
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Memory, Phase

_IDLE_CYCLES = 16


class LaidOutGates(Gates):
    """The core `hardware` as it is in `routed`, whose cells are those of `file`."""

    is_laid_out = True

    def __init__(self, hardware: Hardware, file: LibraryFile, routed: Routed) -> None:
        super().__init__(hardware, file)
        self._routed = routed

    @property
    def netlist(self) -> Netlist:
        """The cells and the macros."""
        return self._routed.netlist

    @property
    def wires(self) -> Array:
        """As they were extracted."""
        return self._routed.wires

    def macro_pj(self, run: Measured) -> Array:
        """For each macro, the energy inside it of its reads and of its writes in `run`."""
        kinds = [self.netlist.macro_kinds[each.cell.name].macro for each in self.netlist.macros]
        prices = np.array([[kind.read_pj, kind.write_pj] for kind in kinds]).reshape(-1, 2)
        return np.asarray(prices * run.toggles.accesses)

    def idle_pj(self) -> float:
        """The energy of one cycle, once nothing has been asked of the core for a while."""
        link = self.open_link()
        link.rest(2 * REST_CYCLES)
        pj = self.price_toggles(link.rest(_IDLE_CYCLES))
        return sum(sum(by_part.values()) for by_part in pj.values()) / _IDLE_CYCLES

    def _macro_access_pj(self, memory: Memory, runs: dict[Phase, Measured]) -> dict[str, float]:
        """The energy inside a memory's macros of one read, and of one write."""
        schedule = self.hardware.schedule
        macros = self.netlist.macros
        own = [n for n, each in enumerate(macros) if each.part == memory.name]
        kinds = [self.netlist.macro_kinds[macros[n].cell.name].macro for n in own]
        banks = [-(-depth_of(memory, schedule.lanes) // kind.words) for kind in kinds]
        pj = {}
        for column, access in enumerate(ACCESSES):
            spent = sum(self.macro_pj(run)[own, column].sum() for run in runs.values())
            count = sum(
                schedule.count(phase, run.events).get(f"{memory.name} {access}", 0) * run.samples
                for phase, run in runs.items()
            )
            one_bank = sum(
                getattr(k, f"{access}_pj") / n for k, n in zip(kinds, banks, strict=True)
            )
            pj[access] = float(spent / count if count else one_bank)
        return pj

    def estimate(self, runs: dict[Phase, Measured]) -> Estimate:
        """The core under the prices that `simulate` measured."""
        parts = self.price_parts(runs)
        memories = {}
        for memory in self.hardware.memories():
            cells = parts.pop(memory.name)
            assert cells.clock_pj
            kinds = Counter(e.cell.name for e in self.netlist.macros if e.part == memory.name)
            tiling = ", ".join(f"{count} × {name}" for name, count in kinds.items()) or FLIP_FLOPS
            memories[memory] = MemoryPrice(
                self._macro_access_pj(memory, runs),
                per_word=True,
                source=f"estimated: {tiling} as laid out",
                tiling=tiling,
                leakage_nw=cells.leakage_nw,
                area_um2=cells.area_um2,
                cells_pj={
                    (phase, access): cells.logic_pj[phase] + cells.clock_pj[phase]
                    for phase in PHASES
                    for access in ACCESSES
                },
            )
        return Estimate(self.hardware, parts, memories)
