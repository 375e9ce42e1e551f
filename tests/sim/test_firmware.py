"""The generated C against the model: on a RISC-V CPU, and on this one with a simulated core."""

import contextlib
import ctypes
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from spikewright import (
    Flow,
    InputError,
    connect,
    forget,
    learn,
    load_checkpoint,
    load_design,
    predict,
    write_firmware,
)
from spikewright.hw.host.driver import packet_bodies
from spikewright.hw.host.firmware import pack_state
from spikewright.hw.host.fixed_point import fixed_point_coding
from spikewright.hw.shell import registers
from spikewright.model.data.sources import load_dataset
from spikewright.sim.simulators.verilator import Simulator, compile_core

SYSTEM = Path(__file__).parents[2] / "examples/riscv/system.py"
KEYS = "network.hidden=7 network.top_k=2 hardware.lanes=3"
CHECKPOINT = "checkpoint.safetensors"
OK, CORE, STATE, LENGTH, LABEL, FULL, UNABLE, ORDER = range(8)
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
BUS = """
#include <stdint.h>
extern uint32_t (*bus_read)(uintptr_t);
extern void (*bus_write)(uintptr_t, uint32_t);
#define NAME_READ bus_read
#define NAME_WRITE bus_write
"""
POINTERS = "uint32_t (*bus_read)(uintptr_t); void (*bus_write)(uintptr_t, uint32_t);\n"


class Answer(ctypes.Structure):
    _fields_ = (
        ("label", ctypes.c_char_p),
        ("output", ctypes.c_uint16),
        ("confidence", ctypes.c_uint8),
        ("unknown", ctypes.c_bool),
    )


class Driver:
    """A run's firmware as a shared library, whose registers are those of `link`."""

    def __init__(self, run, link=None):
        paths = write_firmware(run)
        folder = paths[0].parent
        self.name = paths[0].name.removesuffix("_core.h")
        (folder / "bus.h").write_text(BUS.replace("NAME", self.name.upper()))
        (folder / "bus.c").write_text(POINTERS)
        sources = [path.name for path in folder.glob("*.c")]
        options = [*STRICT, "-include", "bus.h", "-shared", "-fPIC", "-o", "driver.so"]
        subprocess.run(["gcc", *options, *sources], cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "driver.so"))
        self.device = ctypes.create_string_buffer(4096)
        self.trained = ctypes.byref(ctypes.c_char.in_dll(self.library, f"{self.name}_trained"))
        self.link = link
        self.refused = []
        self.callbacks = {
            "bus_read": ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_size_t)(self.read),
            "bus_write": ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_uint32)(self.write),
        }
        for name, callback in self.callbacks.items():
            pointer = ctypes.c_void_p.in_dll(self.library, name)
            pointer.value = ctypes.cast(callback, ctypes.c_void_p).value

    def read(self, offset):
        words = self.link.read(offset, 1)
        self.refused += [offset] * (words is None)
        return 0 if words is None else int(words[0])

    def write(self, offset, word):
        self.refused += [offset] * (not self.link.write(offset, np.array([word])))

    def __call__(self, function, *arguments):
        wide = [ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments]
        status = self.library[f"{self.name}_{function}"](self.device, *wide)
        assert self.refused == []
        return status

    def predict(self, body):
        answer = Answer()
        assert self("predict", body, len(body), ctypes.byref(answer)) == OK
        return answer.label.decode(), answer.confidence / 256, answer.unknown

    def save(self, size):
        state = ctypes.create_string_buffer(size + 8)
        assert self("save", state) == OK
        assert state.raw[size:] == bytes(8)
        return state.raw[:size]


@pytest.fixture
def open_driver():
    with contextlib.ExitStack() as cleanup:

        def start(run, flow):
            program = compile_core(flow.hardware.verilog("core"), flow.hardware.module("core"))
            return Driver(run, cleanup.enter_context(contextlib.closing(Simulator(program))))

        yield start


def bodies_of(run, samples):
    network = load_checkpoint(run / CHECKPOINT)
    return packet_bodies(network, network.codebook.encode(samples))


def answers_of(run, samples):
    columns = predict(run, samples, confidence=True)
    return list(zip(columns["label"].astype(str), *list(columns.values())[1:], strict=True))


@pytest.mark.skipif(
    not shutil.which("riscv64-unknown-elf-gcc"), reason="needs the compiler of `make riscv`"
)
def test_a_risc_v_cpu_flags_learns_saves_and_restores_as_the_model_does(tmp_path):
    digits = load_dataset(load_design().data).train
    pooled = digits.features.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).astype(np.uint8)
    names = np.array(["zero", "one", "two", "three", "four", "five", "six"])
    old = np.isin(digits.labels, [0, 1, 3])
    keys = ["network.hidden=16", "network.spare_outputs=1", "hardware.lanes=4"]
    run = tmp_path / "run"
    data = {"x": pooled[old], "y": names[digits.labels[old]]}
    Flow(load_design("selective", keys), run, data).train()
    shots, unseen = np.split(pooled[digits.labels == 4][:20], 2)
    tests = np.concatenate([pooled[digits.labels == each][-4:] for each in (0, 1, 3)] + [unseen])
    command, folder = runpy.run_path(str(SYSTEM))["build"](run)

    def power_up(requests):
        text = "".join(f"{line}\n" for line in requests)
        replies = subprocess.check_output(command, input=text, text=True, cwd=folder, timeout=600)
        return replies.splitlines()[: 1 + len(requests)]

    def expected(run):
        return [
            f"{'unknown' if unknown else 'known'} {256 * confidence:.0f} {label}"
            for label, confidence, unknown in answers_of(run, tests)
        ]

    predictions = [f"predict {body.hex()}" for body in bodies_of(run, tests)]
    lessons = [f"learn {body.hex()} the digit 4" for body in bodies_of(run, shots)]
    learn(run, shots, tmp_path / "wiser", labels="the digit 4")
    forget(tmp_path / "wiser", "one", tmp_path / "less")
    before, after, last = (expected(tmp_path / each) for each in ("run", "wiser", "less"))
    assert sum(line.startswith("unknown") for line in before[-10:]) >= 8
    assert sum(line.endswith("the digit 4") for line in after[-10:]) >= 8

    replies = power_up([*predictions, *lessons, *predictions, "save", "forget zero"])
    assert replies == ["trained", *before, *["ok"] * len(lessons), *after, "ok", "ok"]
    replies = power_up([*predictions, "predict 00", "forget one", *predictions])
    assert replies == ["restored", *after, f"error {LENGTH}", "ok", *last]


def test_the_driver_runs_a_wide_core_and_refuses_another_layout(tiny_flow, open_driver):
    keys = "front_end.kind=none network.hidden=7 rule.adapt=false hardware.slots=4"
    flow = tiny_flow("selective", f"{keys} hardware.layout=by-neuron", 40)
    flow.train()
    run = flow.folder.path
    driver = open_driver(run, flow)
    samples = flow.scenario.test_features[:6]
    assert [driver("open", 0), driver("restore", driver.trained)] == [OK, OK]
    assert [driver.predict(each) for each in bodies_of(run, samples)] == answers_of(run, samples)

    other = tiny_flow("selective", f"{keys} hardware.layout=by-input", 40, folder="other")
    other.train()
    assert open_driver(other.folder.path, flow)("open", 0) == CORE


def test_the_driver_keeps_the_models_state_and_refuses_misuse(tiny_flow, open_driver, tmp_path):
    flow = tiny_flow("selective", KEYS)
    run = flow.folder.path
    Flow(load_design(flow.design, ["hardware.lanes=16"]), run).train()  # and the core has 3
    driver = open_driver(run, flow)
    samples = flow.scenario.test_features[:6]
    bodies = bodies_of(run, samples)
    body = bodies[0]
    answer = ctypes.byref(Answer())
    assert driver("open", 0) == OK
    assert driver("predict", body, len(body), answer) == STATE
    assert driver("restore", driver.trained) == OK
    assert [driver.predict(each) for each in bodies] == answers_of(run, samples)

    for label in (b"a", b"b", b"c"):
        assert driver("learn", body, len(body) - 1, b"too short") == LENGTH
        assert driver("learn", body, len(body), label) == OK
    assert driver("learn", body, len(body), b"d") == FULL
    assert driver("learn", body, len(body), b"") == driver("forget", b"d") == LABEL
    assert driver("learn", body, len(body), b"x" * 32) == LABEL
    assert driver("forget", b"1") == driver("set_threshold", 200) == OK
    assert driver("finish", answer) == ORDER
    learn(run, samples[[0, 0, 0]], tmp_path / "new", labels=["a", "b", "c"])
    forget(tmp_path / "new", 1, tmp_path / "new", overwrite=True)
    state = pack_state(load_checkpoint(tmp_path / "new" / CHECKPOINT), 200 / 256)
    assert driver.save(len(state)) == state

    for place in (0, 5, len(state) // 2, len(state) - 1):
        damaged = state[:place] + bytes([state[place] ^ 4]) + state[place + 1 :]
        assert driver("restore", damaged) == STATE
    assert driver.save(len(state)) == state

    driver("use_interrupt", 1)
    assert driver("start", body, len(body)) == OK
    assert driver.link.wait_for_interrupt(5000)
    assert driver("start", body, len(body)) == driver("forget", b"a") == ORDER
    # The CPU restarts alone: with that result unread, and then in the middle of a packet.
    for _ in range(2):
        assert driver("open", 0) == driver("restore", driver.trained) == OK
        assert [driver.predict(each) for each in bodies] == answers_of(run, samples)
        driver.write(registers.LENGTH.offset, 2 + len(body))
        driver.write(registers.PACKET.offset, 0x0101FFFF)


def test_a_rule_with_signed_state_and_no_confidence(tiny_flow, open_driver):
    flow = tiny_flow("positcl", "network.hidden=7", inputs=4)
    flow.train()
    run = flow.folder.path
    driver = open_driver(run, flow)
    samples = flow.scenario.test_features[:4]
    bodies = bodies_of(run, samples)
    assert driver("open", 0) == driver("restore", driver.trained) == OK
    assert [driver.predict(each) for each in bodies] == answers_of(run, samples)
    assert driver("learn", bodies[0], len(bodies[0]), b"2") == OK
    model = connect(run / CHECKPOINT)
    model.learn(model.codebook.encode(samples[:1]), np.array([2]))
    assert driver.save(len(pack_state(model))) == pack_state(model)
    assert driver("forget", b"2") == driver("set_threshold", 1) == UNABLE

    other = tiny_flow("selective", KEYS, folder="other")
    other.train()
    driver = Driver(other.folder.path, driver.link)
    assert driver("open", 0) == driver("restore", driver.trained) == CORE


@pytest.mark.parametrize(
    ("keys", "shape", "units"),
    [
        (["front_end.kind=none"], (3, 4), 1.0),
        (["front_end.kind=none"], (5,), [1e-4, 1, 2, 3, 5e8]),
        (["front_end.kind=none", "data.layout=raster"], (3, 4), 900),
        (["front_end.kind=columns"], (4,), [1e-4, 1, 1000, 5e12]),
        (["front_end.kind=filter-bank", "data.layout=raster"], (16, 2), [1, 1000]),
        (["data.rate=8000"], (400,), 0.125),
    ],
)
def test_c_encodes_features_as_python_does(tmp_path, keys, shape, units):
    generator = np.random.default_rng(0)
    values = generator.normal(size=(60, *shape)).round(3) * units
    design = load_design("selective", [*keys, "network.hidden=4"])
    Flow(design, tmp_path, {"x": values[:40], "y": np.arange(40) % 2}).train()
    values[-5:] *= 3  # past full scale
    encode = Driver(tmp_path).library.selective_encode
    features = fixed_point_coding(load_checkpoint(tmp_path / CHECKPOINT).codebook).apply(values)
    for row, body in zip(features, bodies_of(tmp_path, values), strict=True):
        sample = ctypes.create_string_buffer(4096)
        length = encode(row.tobytes(), sample)
        assert sample.raw[:length].rstrip(b"\0") == body.rstrip(b"\0")


@pytest.mark.parametrize("unit", [1, 1e-6])
def test_c_encodes_events_as_python_does(tmp_path, unit):
    generator = np.random.default_rng(0)
    layout = [("t", "u4"), ("x", "u2"), ("y", "u2"), ("p", "?")]
    recordings = []
    for count in generator.integers(2, 60, 20):
        fields = [np.sort(generator.integers(0, 90_000, count))]
        fields += [generator.integers(0, size, count) for size in (640, 480, 2)]
        recordings.append(np.rec.fromarrays(fields, np.dtype(layout, align=True)))
    given = [np.rec.fromarrays([e.t * unit, e.x, e.y, e.p], names="t,x,y,p") for e in recordings]
    keys = ["network.hidden=4", "data.window=40", f"data.duration={65_537 * unit}"]
    Flow(load_design("selective", keys), tmp_path, {"x": given, "y": np.arange(20) % 2}).train()
    encode = Driver(tmp_path).library.selective_encode
    header = (tmp_path / "firmware/selective_driver.h").read_text()
    factor = float(re.search(r"as in training, times (\S+)\.\n", header)[1])
    for events, body in zip(recordings, bodies_of(tmp_path, given), strict=True):
        events.t = np.rint(events.t * unit * factor)
        events.t -= np.uint32(50_000)  # the clock wraps
        sample = ctypes.create_string_buffer(160)
        length = encode(events.tobytes(), ctypes.c_size_t(len(events)), sample)
        assert sample.raw[:length] == body


def test_labels_and_columns_stay_text_and_an_edit_stays(tmp_path, command):
    labels = ['"); exit(1); /*', "??/\\", "*/ é\n%s {{ 7 }} chip_x", "long " * 10 + "one"]
    data = {"x": np.eye(4).repeat(6, axis=0), "y": np.repeat(labels, 6), "feature_names": labels}
    design = load_design("selective", ["network.hidden=4", "name=CHIP_7", "front_end.kind=none"])
    Flow(design, tmp_path / "run", data).train()
    bare = Path(shutil.copy(tmp_path / "run" / CHECKPOINT, tmp_path))
    state = pack_state(load_checkpoint(bare))
    assert all(label.encode() in state for label in labels)
    assert ctypes.string_at(Driver(bare).trained, len(state)) == state

    assert "firmware/CHIP_7_driver.c" in command("firmware", "run")
    example = tmp_path / "run/firmware/CHIP_7_example.c"
    example.write_text("mine")
    with pytest.raises(InputError, match="has changed"):
        write_firmware(tmp_path / "run")
    forget(tmp_path / "run", labels[0], tmp_path / "run", overwrite=True)
    assert list(example.parent.iterdir()) == [example]
