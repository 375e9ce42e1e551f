"""The cocotb bench of a core's real ports. It reads a plan, and writes `verdicts.json`.

cocotbext-axi drives all three buses and stalls every channel. The usual driver runs on top of it.
"""

import itertools
import json
import logging
import random
import warnings
from collections.abc import Awaitable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import cocotb
import numpy as np
import safetensors.numpy
from amaranth.lib.wiring import Out
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, FallingEdge, SimTimeoutError, with_timeout
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiStreamBus, AxiStreamSink, AxiStreamSource

from spikewright.hw.host.links import Link
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.hw.shell import registers
from spikewright.hw.shell.core import PORTS
from spikewright.model.design.registry import REGISTERED
from spikewright.model.errors import CoreError
from spikewright.model.network import load_checkpoint
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.core.lockstep import Lockstep
from spikewright.sim.core.plan import CorePlan

_PERIOD_NS = 10
_QUEUED = 4  # samples that are sent without waiting for results


def _stalls(seed: int) -> Iterator[bool]:
    """Stretches with none, some and many."""
    generator = random.Random(seed)
    for chance in itertools.cycle((0, 0.3, 0, 0.8)):
        yield from (generator.random() < chance for _ in range(generator.randrange(5, 60)))


async def _reset(dut: Any) -> None:
    """One cycle of reset leaves no X on any output."""
    await FallingEdge(dut.clk)
    dut.rst.value = 1
    await ClockCycles(dut.clk, 1)
    await FallingEdge(dut.clk)
    dut.rst.value = 0
    for name, port in PORTS.items():
        if port.flow == Out and not (value := getattr(dut, name).value).is_resolvable:
            raise CoreError(f"{name} is {value} after reset")


class AxiLink(Link):
    """A core's ports under cocotb. Its plain methods block,
    so they run in a thread that `bridge` starts."""

    def __init__(self, dut: Any) -> None:
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        warnings.simplefilter("ignore", DeprecationWarning)  # cocotbext-axi's own
        self.dut = dut
        self._timeout = 0
        clocking = (dut.clk, dut.rst)
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), *clocking)
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), *clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), *clocking)
        write = self.bus.write_if
        read = self.bus.read_if
        channels = [self.source, self.sink, write.aw_channel, write.w_channel, write.b_channel]
        for seed, channel in enumerate([*channels, read.ar_channel, read.r_channel]):
            channel.set_pause_generator(_stalls(seed))

    def set_timeout(self, cycles: int) -> None:
        """A longer wait for one handshake is a hang."""
        self._timeout = cycles

    async def within_timeout[Answer](self, work: Awaitable[Answer], beats: int = 1) -> Answer:
        """The result of `work`, which transfers this many beats, unless the core hangs."""
        try:
            return await with_timeout(work, (self._timeout + 20 * beats + 2000) * _PERIOD_NS, "ns")
        except SimTimeoutError:
            raise CoreError("the core hung") from None

    async def _write(self, offset: int, words: Array) -> bool:
        data = (int(word).to_bytes(4, "little") for word in words)
        return not any([(await self.within_timeout(self.bus.write(offset, d))).resp for d in data])

    async def _read(self, offset: int, count: int) -> Array | None:
        replies = [await self.within_timeout(self.bus.read(offset, 4)) for _ in range(count)]
        words = np.array([int.from_bytes(reply.data, "little") for reply in replies])
        return None if any(reply.resp for reply in replies) else words

    async def take_result(self, beats: int) -> int:
        """The result word of a packet of this many bytes."""
        return int.from_bytes((await self.within_timeout(self.sink.recv(), beats)).tdata, "little")

    async def _send(self, packet: bytes) -> int:
        await self.source.send(packet)
        return await self.take_result(len(packet))

    def write(self, offset: int, words: Array) -> bool:
        """Write each word to one register, and return whether all were accepted."""
        return resume(self._write)(offset, words)

    def read(self, offset: int, count: int) -> Array | None:
        """Read one register `count` times. None if that was refused."""
        return resume(self._read)(offset, count)

    def send(self, packet: bytes) -> int:
        """The result word of a packet."""
        return resume(self._send)(packet)


async def _check_backlog(link: AxiLink, lockstep: Lockstep, samples: Array) -> None:
    """Results wait for a blocked sink, in order, while the host reads state between samples."""
    packets = lockstep.chip.packets(samples)
    expected = lockstep.expected_results(samples)
    cycles = lockstep.predicted_counts("inference", len(samples))[CYCLES]
    link.sink.clear_pause_generator()
    link.sink.pause = True
    for packet in packets:
        await link.source.send(packet)
    await bridge(lockstep.compare_state)("while samples wait")
    await ClockCycles(link.dut.clk, cycles)
    link.sink.set_pause_generator(_stalls(0))
    for packet, output in zip(packets, expected, strict=True):
        lockstep.expect("a result that waited", await link.take_result(len(packet)), output)
    await ClockCycles(link.dut.clk, 50)
    lockstep.expect("results with no sample", link.sink.count(), 0)


async def _check_resets(link: AxiLink, lockstep: Lockstep, samples: Array) -> None:
    """A reset in a packet or in a prediction gives no result, and leaves the memories whole."""
    chip = lockstep.chip
    (packet,) = lockstep.chip.packets(samples[:1])

    def go_on(learned: int) -> None:
        lockstep.expect("control after reset", chip.get(registers.CONTROL), 0)
        chip.put(registers.SEED, chip.design.seed)
        chip.put(registers.SAMPLES_LEARNED, learned)
        chip.put(registers.CONTROL, 1)
        lockstep.predict(samples[:1])

    learned = await bridge(chip.get)(registers.SAMPLES_LEARNED)
    for wait_for_packet, cycles in ((False, len(packet) // 2), (True, 1), (True, 17)):
        await link.source.send(packet)
        if wait_for_packet:
            await link.source.wait()
        await ClockCycles(link.dut.clk, cycles)
        await _reset(link.dut)
        link.sink.clear()
        await bridge(go_on)(learned)
    partial = await link.bus.write(registers.SEED.offset, b"\1")
    lockstep.expect("refusing a write of one byte", bool(partial.resp), True)


@cocotb.test()
async def ports_match_golden_model(dut: Any) -> None:
    """Run the plan that `port_check` left in this folder, and then the checks of the ports."""
    REGISTERED.update(cloudpickle.loads(Path("kinds.pickle").read_bytes()))
    arrays = safetensors.numpy.load_file("plan.safetensors")
    samples = arrays["samples"], arrays["targets"], arrays["test_samples"]
    plan = CorePlan(load_checkpoint("model.safetensors"), *samples)
    lockstep = None
    failure = None
    Clock(dut.clk, _PERIOD_NS, "ns").start(start_high=False)
    try:
        await _reset(dut)
        link = AxiLink(dut)
        lockstep = await bridge(Lockstep)(plan.model, link)
        await bridge(plan.run)(lockstep)
        await _check_backlog(link, lockstep, plan.test_samples[:_QUEUED])
        await _check_resets(link, lockstep, plan.test_samples)
    except CoreError as error:
        failure = str(error)
    verdict = {
        "comparisons": lockstep.comparisons if lockstep else 0,
        "cycles": round(cocotb.simtime.get_sim_time("ns") / _PERIOD_NS),
        "failure": failure,
    }
    Path("verdicts.json").write_text(json.dumps([verdict]))
