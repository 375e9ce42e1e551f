"""A design's bitstream for a board."""

import logging
from typing import NamedTuple

from spikewright.hw.hardware import Hardware, tally_events
from spikewright.model.stages.activity import Events, Phase
from spikewright.model.training import loop
from spikewright.model.training.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.runs.owned_files import Content, digest_content
from spikewright.runs.provenance import check_step_free, digest_data, read_run_of
from spikewright.runs.results import RunFolder, stamp
from spikewright.runs.schema import FpgaResult
from spikewright.targets.fpga.boards import Board, find_board, fit_to
from spikewright.targets.fpga.build import build_bitstream, check_buildable
from spikewright.targets.fpga.rates import rate_over_uart


class _Rates(NamedTuple):
    """The cycles of a sample, and samples a second. All are None for a phase off the chip."""

    cycles: float | None = None
    at_port: float | None = None
    over_uart: float | None = None


def _rates(
    board: Board, hardware: Hardware, clock_mhz: int, phase: Phase, events: Events
) -> _Rates:
    """Stages work on different samples at the port. The UART's bridge sends one at a time."""
    if (work := hardware.workload(phase, events)) is None:
        return _Rates()
    at_port = clock_mhz * 1e6 / hardware.schedule.slowest_stage_cycles(phase, events)
    seconds = work.cycles / clock_mhz / 1e6
    return _Rates(work.cycles, at_port, rate_over_uart(board, hardware, seconds))


def build(
    scenario: Scenario, folder: RunFolder, board_name: str, clock_mhz: int | None
) -> FpgaResult:
    """Build the generated core for a board, and write its bitstream and `fpga.json`."""
    board = find_board(board_name)
    hardware = fit_to(board, scenario.design, scenario.shape)
    design = hardware.network.design
    check_buildable(board, clock_mhz)
    check_step_free(folder, scenario, "fpga")
    stem = hardware.module("board")
    folder.check_replaceable(*(f"{stem}.{suffix}" for suffix in ("v", "log", "bit")))
    if trained := read_run_of(folder, scenario):
        activity = trained["activity"]
    else:
        with show_progress("Training, to count cycles") as advance:
            activity = loop.train(
                design, scenario, advance, score_each_task=False, tally=tally_events
            ).activity
    for clock in [clock_mhz] if clock_mhz else board.clocks_mhz:
        routed = build_bitstream(board, hardware, clock)
        if passed := routed.fmax_mhz >= clock:
            break
        logging.getLogger(__name__).info("%.1f MHz misses a clock of %d.", routed.fmax_mhz, clock)
    files: dict[str, Content] = {f"{stem}.v": routed.verilog, f"{stem}.log": routed.log}
    if passed:  # one that fails timing would compute wrongly
        files[f"{stem}.bit"] = routed.bitstream
    training = _rates(board, hardware, clock, "train", activity["train"])
    inference = _rates(board, hardware, clock, "inference", activity["inference"])
    verilog = digest_content(routed.verilog)
    result: FpgaResult = {
        **stamp("fpga", design, data=digest_data(scenario), verilog=verilog),
        "board": board.name,
        "passed": passed,
        "clock_mhz": clock,
        "fmax_mhz": routed.fmax_mhz,
        "cycles_per_training_sample": training.cycles,
        "training_samples_per_second": training.at_port,
        "training_samples_per_second_over_uart": training.over_uart,
        "cycles_per_inference_sample": inference.cycles,
        "inference_samples_per_second": inference.at_port,
        "inference_samples_per_second_over_uart": inference.over_uart,
        "resources": routed.resources,
        "bitstream": f"{stem}.bit" if passed else None,
    }
    return folder.write("fpga", result, files, [f"{stem}.bit"])
