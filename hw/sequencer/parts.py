# amaranth: UnusedElaboratable=no
"""The memories and units of one stage. It gets only those that its program asks for."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from amaranth import Module, Shape, Value, unsigned
from amaranth.lib import data, wiring

from spikewright.hw.blocks.logic import any_of
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import CYCLES, Count, Schedule
from spikewright.hw.sequencer.unit import Unit
from spikewright.model.stages.activity import Memory

type Builders = dict[str, Callable[[], wiring.Component] | str]


def block_name(prefix: str, kind: str) -> str:
    """What a stage's block is called outside that stage, as in the name of its Verilog module."""
    return prefix.replace(".", "_") + kind


class Parts:
    """The memories and units that one stage's program uses.

    Args:
        memories: Those that the stage keeps between samples.
        lanes: The most values in a word of memory.
        builders: How to build each block, by name. `decoder` and `encoder` may stand for the names
            of a codec's blocks.
        prefix: Starts the name of each memory and block outside the stage.

    Attributes:
        rams: Each memory's port, by the stage's own name for it.
    """

    def __init__(
        self, memories: list[Memory], lanes: int, builders: Builders, prefix: str = ""
    ) -> None:
        self.lanes = lanes
        self._builders = builders
        self._prefix = prefix
        self.rams = {memory.name: Ram(memory.under(prefix), lanes) for memory in memories}
        self._units: list[Unit] = []

    def scratch(self, name: str, rows: int, shape: int | dict[str, Any], columns: int = 1) -> Ram:
        """A memory that restarts with each sample. `shape` is its bits, or its fields."""
        if name in self.rams:
            raise ValueError(f"this stage has a memory named '{name}' already")
        layout = data.StructLayout(shape) if isinstance(shape, dict) else unsigned(shape)
        memory = Memory(name, rows, columns, Shape.cast(layout).width, retained=False)
        self.rams[name] = Ram(memory.under(self._prefix), self.lanes, layout)
        return self.rams[name]

    def unit(self, kind: str) -> Unit:
        """Another copy of a block."""
        if kind not in self._builders:
            raise ValueError(f"the stage's `blocks` have no '{kind}': {', '.join(self._builders)}")
        if isinstance(stands_for := self._builders[kind], str):
            return self.unit(stands_for)
        name = block_name(self._prefix, kind)
        number = sum(unit.kind == name for unit in self._units)
        self._units.append(Unit(name, f"{name}_{number}", stands_for()))
        return self._units[-1]

    def connect(self, m: Module, prefix: str) -> dict[str, list[Value]]:
        """Instantiate every part, and return the strobes that each counter adds up."""
        strobes = defaultdict(list)
        for ram in self.rams.values():
            ram.connect(m, prefix)
            for kind in ("read", "write"):
                if valid := [r.valid for r in ram.requests if r.kind == kind and r.words]:
                    strobes[f"{ram.memory.name} {kind}"].append(any_of(valid))
        for unit in self._units:
            strobes[unit.kind].append(unit.connect(m, prefix))
        return strobes

    def schedule(self, cycles: Count, meanings: dict[str, Count]) -> Schedule:
        """The stage's schedule. `meanings` gives the events behind each procedure's calls."""
        counters: dict[str, Count] = defaultdict(Count, {CYCLES: cycles})
        values: dict[str, Count] = defaultdict(Count)
        for ram in self.rams.values():
            for request in sorted(ram.requests, key=lambda request: request.kind):
                if request.words is not None:
                    counters[f"{ram.memory.name} {request.kind}"] += request.words
                    values[f"{ram.memory.name} {request.kind}"] += request.values
        for unit in self._units:
            counters[unit.kind] += unit.count
        return Schedule(
            lanes=self.lanes,
            memories=[ram.memory for ram in self.rams.values()],
            copies=dict(Counter(unit.kind for unit in self._units)),
            counters={name: count.expand(meanings) for name, count in counters.items()},
            values={name: count.expand(meanings) for name, count in values.items()},
        )
