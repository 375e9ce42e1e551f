"""What any flow needs to lay out a core or a block: Verilog, constraints, and a configuration."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spikewright.energy.clock_gating import LEAST_GATED
from spikewright.energy.tiling import Tiling, tile
from spikewright.hw.export.constraints import timing_constraints
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.sequencer.ram import ram_name
from spikewright.hw.shell.core import STAGE_PREFIX, input_bytes
from spikewright.model.network import RULE, prefix_of
from spikewright.model.stages.activity import Memory
from spikewright.targets.asic import memories
from spikewright.targets.asic.floorplan import Floorplan
from spikewright.targets.asic.process import Process
from spikewright.targets.asic.top import clock_gate_verilog, top_verilog

CONSTRAINTS = "constraints.sdc"
MODELS = "macro_models.v"
_PROCESS_CONSTRAINTS = """\
set_clock_uncertainty -setup 0.25 [get_clocks clk]
set_clock_uncertainty -hold 0.05 [get_clocks clk]
set_driving_cell -lib_cell {driver} [all_inputs]
set_load 0.01 [all_outputs]
"""
_POWER_GRID = """\
set_voltage_domain -name CORE -power {supply} -ground {ground}
define_pdn_grid -name cells -pins {p.horizontal.layer}
add_pdn_stripe -grid cells -layer {p.rail_layer} -width {p.rail_width_um} -followpins
add_pdn_stripe -grid cells {vertical}
add_pdn_stripe -grid cells {horizontal}
add_pdn_connect -grid cells -layers {{{p.rail_layer} {p.vertical.layer}}}
add_pdn_connect -grid cells -layers {{{p.vertical.layer} {p.horizontal.layer}}}
"""
_MACRO_GRID = """\
define_pdn_grid -name macros -macro -default -grid_over_boundary
add_pdn_stripe -grid macros {over_macros}
add_pdn_connect -grid macros -layers {{{p.macro_pin_layer} {p.over_macros.layer}}}
add_pdn_connect -grid macros -layers {{{p.over_macros.layer} {p.vertical.layer}}}
"""


@dataclass(frozen=True)
class Package:
    """The core of `hardware`, or its `block`, made ready for `process`."""

    hardware: Hardware
    process: Process
    block: str = CORE

    @property
    def top(self) -> str:
        """The name of the top module."""
        return self.hardware.module("chip" if self.block == CORE else self.block)

    @cached_property
    def tilings(self) -> dict[Memory, Tiling | None]:
        """The macros of each memory, or None for one of flip-flops."""
        if self.block != CORE:
            return {}
        technology = self.process.load_technology()
        layout = technology.logic.layout
        area_um2 = layout.flip_flop_um2 if layout else None
        schedule = self.hardware.schedule
        return {
            memory: tile(memory, schedule.lanes, technology.macros, area_um2)
            for memory in schedule.memories
        }

    def _stage_of(self, memory: Memory) -> str:
        stages = self.hardware.network.stages
        owners = (
            name for name in stages if name != RULE and memory.name.startswith(prefix_of(name))
        )
        return next(owners, RULE)

    @cached_property
    def macros(self) -> dict[str, str]:
        """The kind of each macro, by the path of its instance."""
        return {
            f"core.{STAGE_PREFIX}{self._stage_of(memory)}.{ram_name(memory)}."
            + memories.macro_instance(bank, column): tiling.macro.name
            for memory, tiling in self.tilings.items()
            if tiling
            for bank in range(tiling.banks)
            for column in range(tiling.across)
        }

    @property
    def macro_kinds(self) -> list[str]:
        """The names of the kinds of macro in use."""
        return sorted(set(self.macros.values()))

    def _memories(self, core: str, gate: str) -> str:
        lanes = self.hardware.schedule.lanes
        pins = self.process.macro_pins()
        modules = []
        for memory, tiling in self.tilings.items():
            module = f"{core}_{ram_name(memory)}"
            modules.append(
                memories.macro_memory(memory, lanes, module, tiling, pins[tiling.macro.name])
                if tiling
                else memories.flip_flop_memory(memory, lanes, module, gate)
            )
        return "\n".join(modules)

    @cached_property
    def rtl(self) -> dict[str, str]:
        """The Verilog to synthesise, by file."""
        hardware = self.hardware
        if self.block != CORE:
            return {f"{self.top}.v": hardware.verilog(self.block)}
        core = hardware.module(CORE)
        gate = hardware.module("clock_gate")
        return {
            f"{self.top}.v": top_verilog(self.top, core, gate, input_bytes(hardware.network)),
            f"{core}.v": hardware.verilog(CORE).replace(hardware.memory_modules(core), ""),
            f"{hardware.module('memories')}.v": self._memories(core, gate),
            f"{gate}.v": clock_gate_verilog(gate, self.process.cells.clock_gate),
        }

    def macro_models(self) -> str:
        """A module for each kind of macro in use, which is empty in synthesis."""
        pins = self.process.macro_pins()
        used = {tiling.macro.name: tiling.macro for tiling in self.tilings.values() if tiling}
        return "\n".join(memories.macro_model(used[name], pins[name]) for name in sorted(used))

    @property
    def has_clock(self) -> bool:
        """Whether the top module has a clock. A codec, for one, has none."""
        return self.block == CORE or "input clk;" in self.rtl[f"{self.top}.v"]

    def constraints(self) -> str:
        """The timing constraints at the design's clock, as SDC."""
        clock_mhz = self.hardware.network.design.energy.clock_mhz
        own = _PROCESS_CONSTRAINTS.format(driver=self.process.cells.clock_buffers[-1])
        return timing_constraints(clock_mhz, has_clock=self.has_clock) + own

    def power_grid(self, supply: str, ground: str) -> str:
        """OpenROAD's commands that describe the power grid of the nets `supply` and `ground`."""
        power = self.process.power
        straps = {
            name: f"-layer {own.layer} -width {own.width_um} -pitch {own.pitch_um} "
            f"-offset {own.pitch_um / 4:g}"
            for name in ("vertical", "horizontal", "over_macros")
            if (own := getattr(power, name))
        }
        text = _POWER_GRID + (_MACRO_GRID if self.macros else "")
        return text.format(p=power, supply=supply, ground=ground, **straps)

    def _librelane(self, plan: Floorplan) -> dict[str, Any]:
        process = self.process
        files = process.files
        power = process.power
        gate = process.cells.clock_gate
        macros = {
            name: {
                "gds": [f"pdk_dir::{files.macro_gds.format(macro=name)}"],
                "lef": [f"pdk_dir::{files.macro_lef.format(macro=name)}"],
                "lib": {"*": [f"pdk_dir::{files.macro_liberty.format(macro=name)}"]},
                "instances": {
                    each.instance: {
                        "location": [each.x, each.y],
                        "orientation": "FS" if each.flipped else "N",
                    }
                    for each in plan.macros
                    if each.macro == name
                },
            }
            for name in self.macro_kinds
        }
        return {
            "meta": {"version": 2, "flow": "Classic"},
            "DESIGN_NAME": self.top,
            "VERILOG_FILES": [f"dir::{name}" for name in self.rtl],
            "VERILOG_DEFINES": ["SYNTHESIS"],
            "CLOCK_PORT": "clk" if self.has_clock else None,
            "CLOCK_PERIOD": 1000 / self.hardware.network.design.energy.clock_mhz,
            "PNR_SDC_FILE": f"dir::{CONSTRAINTS}",
            "SIGNOFF_SDC_FILE": f"dir::{CONSTRAINTS}",
            "SYNTH_CLOCKGATE_MIN_WIDTH": LEAST_GATED,
            "SYNTH_CLOCKGATE_POSEDGE_ICG": f"{gate.cell}/{gate.enable}/{gate.clock}/{gate.output}",
            "FP_SIZING": "absolute",
            "DIE_AREA": [0, 0, *plan.die_um],
            "PL_TARGET_DENSITY_PCT": round(100 * process.routing.density),
            "VDD_NETS": ["VDD"],
            "GND_NETS": ["VSS"],
            "PDN_CFG": "dir::power_grid.tcl",
            "PDN_MACRO_CONNECTIONS": [
                f"{instance} VDD VSS {supply} {ground}"
                for instance in self.macros
                for supply in power.macro_supply_pins
                for ground in power.macro_ground_pins
            ],
            "MACROS": macros,
        }

    def files(self, plan: Floorplan) -> dict[str, str]:
        """The whole package by file, with the macros where `plan` puts them."""
        connect = "source $::env(SCRIPTS_DIR)/openroad/common/set_global_connections.tcl\n"
        return self.rtl | {
            MODELS: self.macro_models(),
            CONSTRAINTS: self.constraints(),
            "power_grid.tcl": f"{connect}set_global_connections\n{self.power_grid('VDD', 'VSS')}",
            "config.json": json.dumps(self._librelane(plan), indent=1) + "\n",
        }
