import os
import subprocess
import time
import tty
from pathlib import Path

import numpy as np
import pytest

from spikewright import InputError, connect, load_design
from spikewright.hw.bridge import Bridge
from spikewright.hw.core import commands, registers
from spikewright.hw.verilog import to_verilog
from spikewright.sim.links import open_serial
from spikewright.sim.verilator import compile_simulator

KEYS = "network.hidden=7 network.top_k=2 hardware.lanes=3"


@pytest.fixture
def flow(tiny_flow):
    return tiny_flow("selective", KEYS)


@pytest.fixture
def board(flow, monkeypatch):
    """The serial port of a simulated board, which sees nothing but its two UART pins."""
    monkeypatch.setattr(commands, "SILENCE_SECONDS", 0.01)
    verilog = to_verilog(Bridge(core="selective_core", clock_hz=8 * commands.BAUD), "board")
    harness = Path(__file__).with_name("uart_harness.cpp")
    program = compile_simulator(verilog + flow.hardware.verilog("core"), "board", harness)
    far, near = os.openpty()
    tty.setraw(near)
    with subprocess.Popen([program], stdin=far, stdout=far) as process:
        yield os.ttyname(near)
        process.kill()
    os.close(far)
    os.close(near)


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def test_a_checkpoint_moves_among_model_simulator_and_board(flow, board, tmp_path):
    samples, targets = flow.scenario.train_excerpt(120)
    whole, path = connect(flow.design), tmp_path / "moving.safetensors"
    whole.save(path)
    whole.learn(samples, targets)
    for part, place in enumerate(["model", board, "simulator", board]):
        with connect(path, place) as learner:
            learner.learn(samples[30 * part :][:30], targets[30 * part :][:30])
            learner.save(path)
    with connect(flow.design, "simulator") as learner:
        learner.load(path)
        assert same(learner.state(), whole.state())
    with connect(load_design(flow.design, ["hardware.lanes=16"]), board) as learner:
        assert same(learner.state(), whole.state())  # a running board keeps what it has learned
        assert (learner.predict(samples) == whole.predict(samples)).all()


def test_the_bridge_survives_commands_that_stop_half_way(flow, board):
    link = open_serial(board)
    assert link.send(bytes(14)) == 0xFFFFFFFF  # it does not run yet
    link.close()
    samples, targets = flow.scenario.train_excerpt(20)
    with connect(flow.design, board) as chip:
        chip.learn(samples, targets)
        state, packet = chip.state(), chip.packets(samples, targets)[0]
        chip.link.port.write(b"S\0" + len(packet).to_bytes(3, "little") + packet[:-1])
        assert (
            int.from_bytes(chip.link.port.read(4), "little")
            == 1 << registers.RESULT["bad_length"].low
        )
        chip.link.port.write(b"?W\7\1")
        time.sleep(3)
        assert chip.link.read(0x3C, 1) is None
        assert same(chip.state(), state)


def test_another_design_is_refused(flow, board, tmp_path):
    other = load_design(flow.design, ["network.hidden=8"])
    with pytest.raises(InputError, match="built for another design"):
        connect(other, board)
    connect(other).save(tmp_path / "other")
    with pytest.raises(InputError, match="a design with another network"):
        connect(flow.design).load(tmp_path / "other")
    with pytest.raises(InputError, match="Cannot open"):
        connect(flow.design, str(tmp_path / "no port"))
