"""A netlist as the arrays that the simulation's kernel takes."""

from functools import cache

import numpy as np

from spikewright.energy.gates import kernel
from spikewright.energy.gates.netlist import HIGH, LOW, Instance, Netlist
from spikewright.energy.liberty import functions
from spikewright.hw.sequencer.ram import ram_name
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.hw.sequencer.words import depth_of
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_RAM_PINS = ("enable", "write", "address", "mask", "write_data", "read_data")
Gate = tuple[int, list[int], int]  # a truth table, with its input nets and its output net


@cache
def _truth_table(expression: str, inverted: tuple[str, ...] = ()) -> tuple[list[str], int]:
    names = functions.variables(expression)
    if len(names) > kernel.INPUTS:
        raise InputError(f'the function "{expression}" has too many inputs. Mark it dont_use.')
    columns = {name: ~c if name in inverted else c for name, c in functions.columns(names).items()}
    return names, functions.evaluate(expression, columns) & ((1 << (1 << len(names))) - 1)


def _gate(expression: str, each: Instance, output: int, state: int = LOW) -> Gate:
    """The gate of one of a cell's functions. `state` is the net inside a flip-flop."""
    inner = each.cell.flip_flop.names if each.cell.flip_flop else []
    names, table = _truth_table(expression, tuple(inner[1:]))
    if unknown := [name for name in names if name not in inner and name not in each.cell.inputs]:
        raise InputError(
            f"{each.cell.name} holds the state {unknown[0]}, and is no flip-flop or clock gate, so "
            "it cannot be simulated. Mark it dont_use."
        )
    return table, [state if name in inner else each.nets.get(name, LOW) for name in names], output


def _output_gates(each: Instance, state: int = LOW) -> list[Gate]:
    pins = each.cell.outputs
    return [
        _gate(pins[pin].simple.get("function", pin), each, net, state)
        for pin, net in each.outputs()
    ]


def _spans(groups: list[list[int]] | list[list[tuple[int, int]]]) -> tuple[Array, Array]:
    """Lists joined end to end: where each one starts, and all their members."""
    firsts = np.cumsum([0, *map(len, groups)], dtype=np.uint32)
    return firsts, np.array([member for group in groups for member in group], np.uint32)


def bus_nets(each: Instance, pin: str) -> list[int]:
    """The nets on a pin, or on each bit of a bus from the lowest. An open bit is `LOW`."""
    pins = each.cell.inputs | each.cell.outputs
    bits = [name for name in pins if name.partition("[")[0] == pin]
    if not bits:
        raise InputError(f"the macro {each.cell.name} has no pin {pin}. Correct the process file.")
    return [each.nets.get(name, LOW) for name in bits]


class _Builder:
    """Gathers gates in topological order, and the nets that they add to the netlist's."""

    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.size = netlist.size
        self.gates = list[Gate]()
        self.enables = [HIGH]
        self.states = [list[tuple[int, int]]() for _ in range(len(netlist.clock_gates) + 1)]
        self.rams = list[list[int]]()
        self.ram_nets = list[int]()
        self.bits = 0

    def _new_net(self) -> int:
        self.size += 1
        return self.size - 1

    def _derive(self, expression: str, **nets: int) -> int:
        names, table = _truth_table(expression)
        self.gates.append((table, [nets[name] for name in names], self._new_net()))
        return self.size - 1

    def _clock_of(self, each: Instance, pin: str) -> int:
        net = each.nets.get(pin, LOW)
        if net not in self.netlist.clocks or net in self.netlist.inverted:
            raise InputError(f"{each.cell.name} is not clocked on a rising edge. Mark it dont_use.")
        return self.netlist.clocks[net]

    def add_cells(self) -> None:
        """A flip-flop gains nets for its state and next state, and a clock one for its enable."""
        next_states = []
        for each in self.netlist.flip_flops:
            assert each.cell.flip_flop
            keys = each.cell.flip_flop.simple
            state = self._new_net()
            following = self._new_net()
            clock = self._clock_of(each, keys.get("clocked_on", "").strip("() "))
            self.states[clock].append((state, following))
            next_states.append(_gate(keys.get("next_state", ""), each, following, state))
            self.gates += _output_gates(each, state)
        self.gates += [gate for each in self.netlist.logic for gate in _output_gates(each)]
        self.gates += next_states
        for each in self.netlist.clock_gates:
            roles = each.cell.clock_gate
            assert roles
            enable = each.nets.get(roles.enable, LOW)
            for test in roles.tied_low:
                enable = self._derive("a | b", a=enable, b=each.nets.get(test, LOW))
            above = self.enables[self._clock_of(each, roles.clock)]
            self.enables.append(self._derive("a & b", a=enable, b=above))

    def add_ram(self, pins: list[list[int]], depth: int, value_bits: int) -> None:
        """A memory with these nets on each of `_RAM_PINS`."""
        places = []
        for nets in pins:
            places.append(len(self.ram_nets))
            self.ram_nets += nets
        self.rams.append([*places, self.bits, depth, value_bits])
        self.bits += depth * len(pins[kernel.WRITE_DATA])

    def add_macro(self, each: Instance) -> None:
        """A macro, which acts as `MacroPins` says."""
        kind = self.netlist.macro_kinds[each.cell.name]
        pins = kind.pins

        def active(pin: str | None) -> list[int]:
            nets = bus_nets(each, pin.lstrip("!")) if pin else [HIGH]
            return [self._derive("!a", a=net) for net in nets] if pin and pin[0] == "!" else nets

        (write,) = active(pins.write)
        enable = self._derive(
            "clock & enable & (read | write)",
            clock=self.enables[self._clock_of(each, pins.clock)],
            enable=active(pins.enable)[0],
            read=active(pins.read)[0],
            write=write,
        )
        masks = active(pins.mask)
        data = bus_nets(each, pins.data)
        outputs = [net or self._new_net() for net in bus_nets(each, pins.output)]
        nets = [[enable], [write], bus_nets(each, pins.address), masks, data, outputs]
        self.add_ram(nets, kind.macro.words, -(-len(data) // len(masks)))

    def circuit(self) -> kernel.Circuit:
        """All that was added, with every net low and every gate stale."""
        gates = self.gates
        sinks = [list[int]() for _ in range(self.size)]
        for number, (_, inputs, _) in enumerate(gates):
            for place, net in enumerate(inputs):
                sinks[net].append(8 * number + place)
        rows = [sum((net == HIGH) << n for n, net in enumerate(nets)) for _, nets, _ in gates]
        is_gate = np.arange(-(-len(gates) // 64) * 64) < len(gates)
        return kernel.Circuit(
            (np.arange(self.size) == HIGH).astype(np.uint8),
            np.zeros(self.size, np.int64),
            np.zeros(self.size, np.int64),
            np.array([table for table, _, _ in gates], np.uint64),
            np.array(rows, np.uint8),
            np.array([output for _, _, output in gates], np.uint32),
            np.packbits(is_gate, bitorder="little").view(np.uint64),
            *_spans(sinks),
            np.array(self.enables, np.uint32),
            *_spans(self.states),
            np.zeros(len(self.enables), np.int64),
            np.array(self.rams, np.int64).reshape(-1, kernel.VALUE_BITS + 1),
            np.zeros((len(self.rams), 2), np.int64),
            np.array(self.ram_nets, np.uint32),
            np.zeros(self.bits, np.uint8),
            np.zeros(self.size + 1, np.uint32),
        )


def build_circuit(netlist: Netlist, outside: Schedule | None = None) -> kernel.Circuit:
    """The circuit of `netlist`. The memories of `outside` are attached to its ports."""
    builder = _Builder(netlist)
    builder.add_cells()
    for each in netlist.macros:
        builder.add_macro(each)
    if outside:
        ports = {name.partition("__")[2]: nets for name, nets in netlist.ports.items()}  # no stage
        for memory in outside.memories:
            pins = [ports[f"{ram_name(memory)}__{pin}"] for pin in _RAM_PINS]
            builder.add_ram(pins, depth_of(memory, outside.lanes), memory.bits)
    return builder.circuit()
