"""A design's bitstream for a board."""

import logging

from spikewright.fpga.boards import find_board, fit_to
from spikewright.fpga.build import build_bitstream, check_buildable
from spikewright.fpga.rates import rate_over_uart
from spikewright.model import training
from spikewright.model.activity import PHASES
from spikewright.model.design import Design
from spikewright.model.files import write_atomically
from spikewright.model.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.results import Result, RunFolder


def build(
    design: Design, scenario: Scenario, folder: RunFolder, board_name: str, clock_mhz: int | None
) -> Result:
    board = find_board(board_name)
    hardware = fit_to(board, design, scenario.shape)
    design = hardware.learner.design
    check_buildable(board, clock_mhz)
    if not folder.read("fpga", design, any_hardware=True):
        folder.check_free_for(design, "fpga.json")
    if trained := folder.read("train", design):
        activity = trained["activity"]
    else:
        with show_progress("Training, to count cycles") as advance:
            activity = training.train(design, scenario, advance, score_each_task=False).activity
    for clock in [clock_mhz] if clock_mhz else board.clocks_mhz:
        routed = build_bitstream(board, hardware, clock)
        if passed := routed.fmax_mhz >= clock:
            break
        logging.getLogger(__name__).info("%.1f MHz misses a clock of %d.", routed.fmax_mhz, clock)
    stem = folder.path / hardware.module("board")
    folder.remove("fpga.json", f"{stem.name}.bit")
    write_atomically(stem.with_suffix(".v"), routed.verilog)
    write_atomically(stem.with_suffix(".log"), routed.log)
    if passed:  # one that fails timing would compute wrongly
        write_atomically(stem.with_suffix(".bit"), routed.bitstream)
    result: Result = {
        "board": board.name,
        "passed": passed,
        "clock_mhz": clock,
        "fmax_mhz": routed.fmax_mhz,
    }
    for phase, name in zip(PHASES, ("training", "inference"), strict=True):
        work = hardware.workload(phase, activity[phase])
        seconds = work.cycles / clock / 1e6 if work else None
        result[f"cycles_per_{name}_sample"] = work and work.cycles
        result[f"{name}_samples_per_second"] = seconds and 1 / seconds
        result[f"{name}_samples_per_second_over_uart"] = seconds and rate_over_uart(
            board, hardware, seconds
        )
    files = {"bitstream": f"{stem.name}.bit" if passed else None}
    return folder.write("fpga", design, result | {"resources": routed.resources} | files)
