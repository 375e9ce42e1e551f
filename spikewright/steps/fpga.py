"""A design's bitstream for a board."""

import logging

from spikewright.model.stages.activity import PHASES
from spikewright.model.training import loop
from spikewright.model.training.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.runs.owned_files import Content, digest_content
from spikewright.runs.provenance import check_step_free, digest_data, read_run_of
from spikewright.runs.results import Result, RunFolder, stamp
from spikewright.targets.fpga.boards import find_board, fit_to
from spikewright.targets.fpga.build import build_bitstream, check_buildable
from spikewright.targets.fpga.rates import rate_over_uart


def build(scenario: Scenario, folder: RunFolder, board_name: str, clock_mhz: int | None) -> Result:
    """Build the generated core for a board, and write its bitstream and `fpga.json`."""
    board = find_board(board_name)
    hardware = fit_to(board, scenario.design, scenario.shape)
    design = hardware.learner.design
    check_buildable(board, clock_mhz)
    check_step_free(folder, scenario, "fpga")
    stem = hardware.module("board")
    folder.check_replaceable(*(f"{stem}.{suffix}" for suffix in ("v", "log", "bit")))
    if trained := read_run_of(folder, scenario):
        activity = trained["activity"]
    else:
        with show_progress("Training, to count cycles") as advance:
            activity = loop.train(design, scenario, advance, score_each_task=False).activity
    for clock in [clock_mhz] if clock_mhz else board.clocks_mhz:
        routed = build_bitstream(board, hardware, clock)
        if passed := routed.fmax_mhz >= clock:
            break
        logging.getLogger(__name__).info("%.1f MHz misses a clock of %d.", routed.fmax_mhz, clock)
    files: dict[str, Content] = {f"{stem}.v": routed.verilog, f"{stem}.log": routed.log}
    if passed:  # one that fails timing would compute wrongly
        files[f"{stem}.bit"] = routed.bitstream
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
    result |= {"resources": routed.resources, "bitstream": f"{stem}.bit" if passed else None}
    made_from = {"data": digest_data(scenario), "verilog": digest_content(routed.verilog)}
    return folder.write("fpga", stamp("fpga", design, result, **made_from), files, [f"{stem}.bit"])
