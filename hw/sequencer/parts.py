# amaranth: UnusedElaboratable=no
"""The memories and units of one core. A design gets only those that its program asks for."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

from amaranth import Module, Shape, Value, unsigned
from amaranth.lib import data, wiring

from spikewright.hw.blocks.logic import any_of
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import CYCLES, Count, Schedule
from spikewright.hw.sequencer.unit import Unit
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import Learner

Builders: TypeAlias = dict[str, Callable[[], wiring.Component]]


class Parts:
    def __init__(self, learner: Learner, builders: Builders) -> None:
        self.lanes = learner.design.hardware.lanes
        self._builders = builders
        self.rams = {memory.name: Ram(memory, self.lanes) for memory in learner.memories()}
        self.blocks: dict[str, wiring.Component] = {}
        self._units: list[Unit] = []

    def scratch(self, name: str, rows: int, shape: int | dict[str, Any], columns: int = 1) -> Ram:
        """A memory that restarts with each sample. `shape` is its bits, or its fields."""
        layout = data.StructLayout(shape) if isinstance(shape, dict) else unsigned(shape)
        memory = Memory(name, rows, columns, Shape.cast(layout).width, retained=False)
        self.rams[name] = Ram(memory, self.lanes, layout)
        return self.rams[name]

    def unit(self, kind: str) -> Unit:
        """Another copy of a block. `decoder` and `encoder` are those of the weight format."""
        if kind in ("decoder", "encoder"):
            kind = next(name for name in self._builders if name.endswith(kind))
        if kind not in self.blocks:
            self.blocks[kind] = self._builders[kind]()
        number = sum(unit.kind == kind for unit in self._units)
        self._units.append(Unit(kind, f"{kind}_{number}", self.blocks[kind]))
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

    def schedule(self, cycles: Count, meanings: dict[str, Count], *, learns: bool) -> Schedule:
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
            learns=learns,
            memories=[ram.memory for ram in self.rams.values()],
            copies=dict(Counter(unit.kind for unit in self._units)),
            counters={name: count.expand(meanings) for name, count in counters.items()},
            values={name: count.expand(meanings) for name, count in values.items()},
        )
