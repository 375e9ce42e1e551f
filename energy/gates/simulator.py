"""A mapped core as a link that the driver can use, with a meter on its toggles."""

from collections import defaultdict
from functools import cache

import numpy as np

from spikewright.energy.gates import kernel
from spikewright.energy.gates.netlist import HIGH, LOW, Instance, Netlist
from spikewright.energy.liberty import functions
from spikewright.hw.host.links import Link
from spikewright.hw.sequencer.ram import ram_name
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.hw.shell import registers
from spikewright.model.errors import CoreError, InputError
from spikewright.model.numeric.arithmetic import Array

_RAM_PINS = ("enable", "write", "address", "mask", "write_data", "read_data")


@cache
def _truth_table(expression: str, inverted: tuple[str, ...]) -> tuple[list[str], int]:
    names = functions.variables(expression)
    if len(names) > kernel.INPUTS:
        raise InputError(f'the function "{expression}" has too many inputs. Mark it dont_use.')
    columns = {name: ~c if name in inverted else c for name, c in functions.columns(names).items()}
    return names, functions.evaluate(expression, columns) & ((1 << (1 << len(names))) - 1)


def _gate(
    expression: str, each: Instance, output: int, state: int = LOW
) -> tuple[int, list[int], int]:
    """A truth table with its input and output nets. `state` is the net inside a flip-flop."""
    inner = each.cell.flip_flop.names if each.cell.flip_flop else []
    names, table = _truth_table(expression, tuple(inner[1:]))
    return table, [state if name in inner else each.nets.get(name, LOW) for name in names], output


def _spans(groups: list[list[int]] | list[list[tuple[int, int]]]) -> tuple[Array, Array]:
    """Lists joined end to end: where each one starts, and all their members."""
    firsts = np.cumsum([0, *map(len, groups)], dtype=np.uint32)
    return firsts, np.array([member for group in groups for member in group], np.uint32)


def _build(netlist: Netlist, schedule: Schedule) -> kernel.Circuit:
    """The netlist as the kernel takes it. A flip-flop gains nets for its state and next state."""
    size = netlist.size
    states = defaultdict(list)
    state_outputs = []
    next_states = []
    for each in netlist.flip_flops:
        assert each.cell.flip_flop
        keys = each.cell.flip_flop.simple
        state = size
        size = size + 2
        clock = each.nets.get(keys.get("clocked_on", "").strip("() "))
        if clock not in netlist.clocks:
            raise InputError(f"{each.cell.name} is not clocked on a rising edge. Mark it dont_use.")
        states[clock].append((state, state + 1))
        next_states.append(_gate(keys.get("next_state", ""), each, state + 1, state))
        state_outputs += [
            _gate(each.cell.outputs[pin].simple["function"], each, net, state)
            for pin, net in each.outputs()
        ]
    logic = [
        _gate(each.cell.outputs[pin].simple["function"], each, net)
        for each in netlist.logic
        for pin, net in each.outputs()
    ]
    gates = state_outputs + logic + next_states
    sinks = [list[int]() for _ in range(size)]
    for number, (_, inputs, _) in enumerate(gates):
        for place, net in enumerate(inputs):
            sinks[net].append(8 * number + place)
    rams = []
    ram_nets = list[int]()
    bits = 0
    ports = {
        name.partition("__")[2]: nets for name, nets in netlist.ports.items()
    }  # less the stage
    for memory in schedule.memories:
        pins = []
        depth = depth_of(memory, schedule.lanes)
        for pin in _RAM_PINS:
            pins.append(len(ram_nets))
            ram_nets += ports[f"{ram_name(memory)}__{pin}"]
        rams.append([*pins, bits, depth, memory.bits])
        bits += depth * width_of(memory, schedule.lanes)
    enables = [
        HIGH,
        *(each.nets[netlist.gate.enable] for each in netlist.clock_gates if netlist.gate),
    ]
    return kernel.Circuit(
        (np.arange(size) == HIGH).astype(np.uint8),
        np.zeros(size, np.int64),
        np.array([table for table, _, _ in gates], np.uint64),
        np.array([sum((net == HIGH) << n for n, net in enumerate(g[1])) for g in gates], np.uint8),
        np.array([output for _, _, output in gates], np.uint32),
        np.packbits(np.arange(-(-len(gates) // 64) * 64) < len(gates), bitorder="little").view(
            np.uint64
        ),
        *_spans(sinks),
        np.array(enables, np.uint32),
        *_spans([states[clock] for clock in netlist.clocks]),
        np.zeros(len(enables), np.int64),
        np.array(rams, np.int64),
        np.array(ram_nets, np.uint32),
        np.zeros(bits, np.uint8),
        np.zeros(size + 1, np.uint32),
    )


class GateLink(Link):
    """A link to the simulated gates of `netlist`, whose memories `schedule` lists.

    Registers and samples go through the core's AXI ports. State goes straight into the memories,
    which spares the bus millions of cycles.
    """

    def __init__(self, netlist: Netlist, schedule: Schedule) -> None:
        self._netlist = netlist
        self._circuit = _build(netlist, schedule)
        self._window = 0
        self._timeout = 1 << 40
        self._transfer(None, rst=1, m_axis_tready=1, s_axil_bready=1, s_axil_rready=1)
        self._transfer(None, rst=0)
        self._toggles = np.zeros(netlist.size, np.int64)

    def _transfer(self, until: str | None, *outputs: str, **inputs: Array | int) -> int:
        """Drive the ports `inputs` until the port `until` is high, and return `outputs`."""
        ports = self._netlist.ports
        columns = np.broadcast_arrays(*map(np.atleast_1d, inputs.values()))
        bits = [
            column[:, None].astype(np.int64) >> np.arange(len(ports[name])) & 1
            for name, column in zip(inputs, columns, strict=True)
        ]
        driven = np.array([net for name in inputs for net in ports[name]], np.uint32)
        seen = np.array([net for name in outputs for net in ports[name]], np.uint32)
        flag = ports[until][0] if until else HIGH
        word = kernel.transfer(self._circuit, driven, np.hstack(bits), flag, seen, self._timeout)
        if word < 0:
            raise CoreError("the mapped core hung")
        return word

    def _contents(self) -> Array:
        """The chosen memory, as values × bits."""
        ram = self._circuit.rams[self._window]
        bits = ram[kernel.DEPTH] * (ram[kernel.READ_DATA] - ram[kernel.WRITE_DATA])
        return self._circuit.ram_bits[ram[kernel.CONTENTS] :][:bits].reshape(
            -1, ram[kernel.VALUE_BITS]
        )

    def write(self, offset: int, words: Array) -> bool:
        """Write `words` to the register at `offset`, and return whether the core accepted them."""
        if offset == registers.WINDOW.offset:
            self._window = int(words[0])
        elif offset == registers.DATA.offset:
            contents = self._contents()
            contents[...] = words[:, None] >> np.arange(contents.shape[1]) & 1
        else:
            (word,) = words
            offer = {"s_axil_awaddr": offset, "s_axil_wdata": word, "s_axil_wstrb": 15}
            self._transfer("s_axil_awready", s_axil_awvalid=1, s_axil_wvalid=1, **offer)
            return not self._transfer(
                "s_axil_bvalid", "s_axil_bresp", s_axil_awvalid=0, s_axil_wvalid=0
            )
        return True

    def read(self, offset: int, count: int) -> Array:
        """One word of the register at `offset`, or all of the chosen memory if that is `DATA`."""
        if offset == registers.DATA.offset:
            contents = self._contents()
            return np.asarray(contents @ (1 << np.arange(contents.shape[1])))
        self._transfer("s_axil_arready", s_axil_arvalid=1, s_axil_araddr=offset)
        return np.array([self._transfer("s_axil_rvalid", "s_axil_rdata", s_axil_arvalid=0)])

    def _count_toggles(self) -> Array:
        toggles = self._circuit.toggles[: self._netlist.size].copy()
        toggles[self._netlist.clocks] = 2 * self._circuit.pulses
        return toggles

    def send(self, packet: bytes) -> int:
        """Stream one packet in, count the toggles until its result comes out, and return that."""
        before = self._count_toggles()
        data = np.frombuffer(packet, np.uint8)
        last = np.arange(len(data)) == len(data) - 1
        self._transfer("s_axis_tready", s_axis_tvalid=1, s_axis_tdata=data, s_axis_tlast=last)
        result = self._transfer("m_axis_tvalid", "m_axis_tdata", s_axis_tvalid=0)
        self._toggles += self._count_toggles() - before
        return result

    def set_timeout(self, cycles: int) -> None:
        """Treat a transfer that waits much longer than `cycles` as a hang."""
        self._timeout = cycles + 1000

    def take_toggles(self) -> Array:
        """Each net's edges while samples were at work, since the last call."""
        toggles = self._toggles
        self._toggles = np.zeros_like(self._toggles)
        return toggles
