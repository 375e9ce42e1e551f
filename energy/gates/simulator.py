"""A core's gates as a link that the driver can use, with a meter on their toggles."""

from dataclasses import dataclass

import numpy as np

from spikewright.energy.gates import kernel
from spikewright.energy.gates.circuit import build_circuit, bus_nets
from spikewright.energy.gates.netlist import HIGH, Netlist
from spikewright.hw.host.links import Link
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.hw.shell import registers
from spikewright.model.errors import CoreError
from spikewright.model.numeric.arithmetic import Array

_BURST = 1 << 14  # accesses in one call of the kernel
_SPARE_CYCLES = 1000


@dataclass(frozen=True)
class Toggles:
    """What the nets did over some cycles.

    Attributes:
        cycles: Those of the main clock.
        edges: How often each net changed.
        highs: For how many cycles each net was high.
        accesses: The reads and the writes of each macro, or of each memory outside.
    """

    cycles: int
    edges: Array
    highs: Array
    accesses: Array

    def plus(self, other: Toggles, sign: int = 1) -> Toggles:
        """The sum of the two, or with a `sign` of −1 their difference."""
        return Toggles(*(own + sign * vars(other)[name] for name, own in vars(self).items()))


class GateLink(Link):
    """A link to the simulated gates of `netlist`, through the core's AXI ports.

    If the memories are not in the netlist, `outside` lists them. State then goes straight into
    them, which spares the bus millions of cycles.
    """

    def __init__(self, netlist: Netlist, outside: Schedule | None = None) -> None:
        self._netlist = netlist
        self._circuit = build_circuit(netlist, outside)
        self._has_shortcut = outside is not None
        self._window = 0
        self._timeout = 1 << 40
        self._toggles = self._no_toggles = self._count_toggles()
        self._transfer([], rst=1, m_axis_tready=1, s_axil_bready=1, s_axil_rready=1)
        self._transfer([], rst=0)
        self._check_ties()

    def _check_ties(self) -> None:
        for each in self._netlist.macros:
            for pin, _, level in self._netlist.macro_kinds[each.cell.name].pins.ties():
                if any(self._circuit.values[bus_nets(each, pin)] != level):
                    raise CoreError(f"the pin {pin} of {each.name} is not tied to {level}")

    def _transfer(self, flags: list[str], *outputs: str, **inputs: Array | int) -> Array:
        """Drive the ports `inputs`, as `kernel.transfer` does, and return `outputs`."""
        ports = self._netlist.ports
        columns = np.broadcast_arrays(*map(np.atleast_1d, inputs.values()))
        bits = [
            column[:, None].astype(np.int64) >> np.arange(len(ports[name])) & 1
            for name, column in zip(inputs, columns, strict=True)
        ]
        rows = np.hstack(bits)
        words = kernel.transfer(
            self._circuit,
            np.array([net for name in inputs for net in ports[name]], np.uint32),
            rows,
            np.array([ports[name][0] for name in flags] or [HIGH], np.uint32),
            np.array([net for name in outputs for net in ports[name]], np.uint32),
            self._timeout + 8 * len(rows),
        )
        if len(words) < len(rows):
            raise CoreError("the mapped core hung")
        return words

    def _contents(self) -> Array:
        """The chosen memory, as values × bits."""
        ram = self._circuit.rams[self._window]
        bits = ram[kernel.DEPTH] * (ram[kernel.READ_DATA] - ram[kernel.WRITE_DATA])
        return self._circuit.ram_bits[ram[kernel.CONTENTS] :][:bits].reshape(
            -1, ram[kernel.VALUE_BITS]
        )

    def _write_burst(self, offset: int, words: Array) -> bool:
        offered = np.tile([1, 0], len(words))
        responses = self._transfer(
            ["s_axil_awready", "s_axil_bvalid"],
            "s_axil_bresp",
            s_axil_awvalid=offered,
            s_axil_wvalid=offered,
            s_axil_awaddr=offset,
            s_axil_wdata=np.repeat(words, 2),
            s_axil_wstrb=15,
        )
        return not responses[1::2].any()

    def write(self, offset: int, words: Array) -> bool:
        """Write `words` to the register at `offset`, and return whether the core accepted them."""
        if self._has_shortcut and offset == registers.WINDOW.offset:
            self._window = int(words[0])
        elif self._has_shortcut and offset == registers.DATA.offset:
            contents = self._contents()
            contents[...] = words[:, None] >> np.arange(contents.shape[1]) & 1
        else:
            bursts = np.split(words, range(_BURST, len(words), _BURST))
            return all(self._write_burst(offset, burst) for burst in bursts)
        return True

    def read(self, offset: int, count: int) -> Array | None:
        """Read the register at `offset` `count` times. None if that was refused."""
        if self._has_shortcut and offset == registers.DATA.offset:
            contents = self._contents()
            return np.asarray(contents @ (1 << np.arange(contents.shape[1])))
        bursts = [
            self._transfer(
                ["s_axil_arready", "s_axil_rvalid"],
                "s_axil_rdata",
                "s_axil_rresp",
                s_axil_arvalid=np.tile([1, 0], min(_BURST, count - start)),
                s_axil_araddr=offset,
            )[1::2]
            for start in range(0, count, _BURST)
        ]
        words = np.concatenate(bursts)
        return None if (words >> 32).any() else words

    def _count_toggles(self) -> Toggles:
        circuit = self._circuit
        size = self._netlist.size
        cycles = int(circuit.pulses[0])
        edges = circuit.toggles[:size].copy()
        highs = circuit.highs[:size] + float(cycles) * circuit.values[:size].astype(float)
        clocks = self._netlist.clocks
        pulses = circuit.pulses[list(clocks.values())]
        edges[list(clocks)] = 2 * pulses
        highs[list(clocks)] = pulses / 2
        inverted = list(self._netlist.inverted)
        highs[inverted] = cycles - highs[inverted]
        return Toggles(cycles, edges, highs, circuit.accesses.copy())

    def send(self, packet: bytes) -> int:
        """Stream one packet in, count the toggles until its result comes out, and return that."""
        before = self._count_toggles()
        width = len(self._netlist.ports["s_axis_tdata"]) // 8
        data = np.frombuffer(packet + bytes(-len(packet) % width), f"<u{width}")
        left = len(packet) - width * np.arange(len(data))
        beats = {"s_axis_tdata": data, "s_axis_tlast": left <= width}
        if width > 1:
            beats["s_axis_tkeep"] = (1 << left.clip(max=width)) - 1
        self._transfer(["s_axis_tready"], s_axis_tvalid=1, **beats)
        (result,) = self._transfer(["m_axis_tvalid"], "m_axis_tdata", s_axis_tvalid=0)
        self._toggles = self._toggles.plus(self._count_toggles()).plus(before, -1)
        return int(result)

    def rest(self, cycles: int) -> Toggles:
        """Offer nothing for some cycles, and return what the nets did in them."""
        before = self._count_toggles()
        self._transfer([], s_axis_tvalid=np.zeros(cycles, int))
        return self._count_toggles().plus(before, -1)

    def set_timeout(self, cycles: int) -> None:
        """Treat a transfer that waits much longer than `cycles` as a hang."""
        self._timeout = cycles + _SPARE_CYCLES

    def take_toggles(self) -> Toggles:
        """What the nets did while samples were at work, since the last call."""
        toggles = self._toggles
        self._toggles = self._no_toggles
        return toggles
