"""One time step of one frozen layer. It mirrors `model.stages.frozen.inference.run_layer`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from amaranth import Const, Mux, Value, signed

from spikewright.hw.blocks.logic import saturate
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Ram, zero_if
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.sequencer.unit import Unit
from spikewright.hw.stages.frozen.spike_list import SpikeList
from spikewright.hw.stages.frozen.windows import Runs, Walk
from spikewright.hw.stages.population import Steps
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.plan import LayerPlan
from spikewright.model.stages.frozen.units import DRIVE_BITS

# Each operand of a neuron that may have a memory.
_PARAMETERS = {
    "synapse_leak": "synapse_leaks",
    "membrane_leak": "membrane_leaks",
    "reset": "resets",
}


@dataclass(frozen=True)
class Shared:
    """What the layers of a stage take turns with.

    Attributes:
        stage: Has the program and the parts.
        chain: The model of the layers.
        steps: The time steps.
        gain: The unit that turns a sum into a drive.
        runs: The stretches in a window, if any layer has windows.
        votes: Gets the `vote` of each neuron of the last layer.
    """

    stage: StageHardware
    chain: Chain
    steps: Steps
    gain: Unit
    runs: Runs | None
    votes: Ram


class Layer:
    """Adds a layer's memories to a stage, and with `step` its part of the program.

    Each position sums the weights of the listed inputs in its window, a word of neurons at a
    time. Those neurons then pass through the gain and the layer's own neuron unit.

    Args:
        shared: What all layers use.
        plan: This layer.
        lanes: Those for its format of weights.
        source: Its input.
        sink: Gets its spikes, unless nothing reads them.
    """

    def __init__(
        self,
        shared: Shared,
        plan: LayerPlan,
        lanes: Lanes,
        source: SpikeList,
        sink: SpikeList | None,
    ) -> None:
        self._shared = shared
        self._plan = plan
        self._lanes = lanes
        self._source = source
        self._sink = sink
        self._program = shared.stage.program
        parts = shared.stage.parts
        self._unit = parts.unit(f"{plan.name}_neuron")
        self._walk = None if plan.is_dense else Walk(shared.stage, plan)
        self._output = "spike" if plan.block else "output"
        self._state = {n: f.shape for n, f in self._unit.output.shape() if n != self._output}
        optional: dict[str, tuple[bool, Any]] = {
            "neurons": (shared.steps.steps > 1 and plan.neurons.has_memory, self._state),
            "drives": (plan.holds_drive, {"drive": signed(DRIVE_BITS)}),
            "returned": (plan.structure.recurrent, {"drive": signed(DRIVE_BITS)}),
        }
        for name, (is_used, fields) in optional.items():
            if is_used:
                parts.scratch(f"{plan.name}.{name}", plan.slots, fields)

    def _ram(self, name: str) -> Any:
        return self._shared.stage.parts.rams.get(f"{self._plan.name}.{name}")

    def _event(self, name: str) -> Count:
        return event(f"{self._plan.name}.{name}")

    def _fetch_parameter(self, item: Item, name: str) -> Value:
        """Read it now. The value is there a tick later."""
        item.read(self._ram(name), item["channel" if self._plan.structure.shared else "slot"])
        return self._ram(name).value

    def _locate(self, item: Item, channel: Value) -> None:
        first = self._walk.first_slot if self._walk else 0
        item["channel"] = channel[: self._plan.channels.bit_length()]
        item["slot"] = (first + item["channel"])[: self._plan.slots.bit_length()]

    def _apply_gain(self, item: Item, gain: Value, has_terms: Value = 1) -> None:
        """From a drained lane's `total`, the item's `drive`."""
        item["total"] = Mux(has_terms, item["total"], 0)
        item.tick()
        total = self._lanes.widen(item["total"])
        item["drive"] = item.call(self._shared.gain, total=total, gain=gain).drive

    def _feed_back(self) -> None:
        """What the spikes of the step before add to each neuron."""
        assert self._sink
        lanes = self._lanes
        weights = self._ram("feedback")
        neurons = self._program.count * self._plan.slots
        with lanes.each_word(weights):
            with lanes.sum_rows(weights, self._sink.end, self._event("feedback_terms")) as item:
                self._sink.fetch(item)
            with lanes.drain(f"{self._plan.name}_return", neurons) as item:
                item["slot"] = item["neuron"]
                item.read(self._ram("feedback_gains"), item["slot"])
                self._apply_gain(item, self._ram("feedback_gains").value)
                item.write(self._ram("returned"), item["slot"], item["drive"])

    def _sum_window(self) -> Value:
        """Sum the present word's weights over the window. Returns whether it has any input."""
        p = self._program
        weights = self._ram("weights")
        terms = self._event("terms")
        runs = self._shared.runs
        if not self._walk:
            with self._lanes.sum_rows(weights, self._source.end, terms) as item:
                self._source.fetch(item)
            return Const(1)
        assert runs
        words = weights.depth // weights.memory.rows
        with p.repeat(f"{self._plan.name}_run", runs.end, self._event("runs") * words) as number:
            run = p.fetch(runs.ram, number)
            counts = (terms * words, terms * self._plan.channels)
            with self._lanes.sum_words(weights, run.stop, *counts, start=run.first) as item:
                self._source.fetch(item)
                item["row"] = (item["row"] + run.offset)[: (self._plan.fan_in - 1).bit_length()]
                item["last"] = item["last"] & (number + 1 == runs.end)
        return runs.end.any()

    @contextmanager
    def _each_drive(self, spacing: int) -> Iterator[Item]:
        """A loop whose items have the `channel`, `slot` and new `drive` of a position's neurons."""
        neurons = self._program.count * self._plan.channels
        with self._lanes.each_word(self._ram("weights")):
            has_terms = self._sum_window()
            with self._lanes.drain(f"{self._plan.name}_drain", neurons, spacing) as item:
                self._locate(item, item["neuron"])
                self._apply_gain(item, self._fetch_parameter(item, "gains"), has_terms)
                yield item

    def _vote(self, item: Item, vote: Value) -> None:
        votes = self._shared.votes
        readout = self._shared.chain.readout
        item["vote"] = vote
        if self._shared.steps.steps > 1 and readout != "last":
            before = item.fetch(votes, item["slot"]).vote
            own = item["vote"]
            both = before + own if readout == "sum" else Mux(before > own, before, own)
            item["vote"] = Mux(self._shared.steps.is_first, own, both)
            item.wait_for(votes)
        item.write(votes, item["slot"], {"vote": item["vote"]})

    def _step_neuron(self, item: Item) -> None:
        plan = self._plan
        state = self._ram("neurons")
        fields: dict[str, Any] = dict.fromkeys(self._state, 0)
        own = {key: name for key, name in _PARAMETERS.items() if self._ram(name)}
        fields |= {key: self._fetch_parameter(item, name) for key, name in own.items()}
        more = self._fetch_parameter(item, "biases") if plan.structure.biased else 0
        if returned := self._ram("returned"):
            item.read(returned, item["slot"])
            more = more + returned.value.drive
        if state:
            item.read(state, item["slot"])
            before = zero_if(self._shared.steps.is_first, state.value)
            fields |= {name: before[name] for name in self._state}
        item.tick()
        fields["drive"] = item["drive"] + more
        if plan.block:
            fields["drive"] = saturate(self._program.m, "drive", fields["drive"], plan.voltage_bits)
        for name, value in fields.items():
            item[name] = value
        item.tick()
        after = item.call(self._unit, **{name: item[name] for name in fields})
        item["output"] = after[self._output]
        for name in self._state:
            item[name] = after[name]
        if self._sink:
            first = self._walk.first_row if self._walk else 0
            with item.when(item["output"], self._event("outputs")):
                self._sink.append(item, row=first + item["channel"], level=item["output"])
        if state:
            item.wait_for(state)
            item.write(state, item["slot"], {name: item[name] for name in self._state})
        if plan is self._shared.chain.plans[-1]:
            self._vote(item, item["output" if plan.neurons.most_spikes else "voltage"])

    def _find_runs(self) -> None:
        p = self._program
        runs = self._shared.runs
        if self._walk and runs:
            p.set(runs.end.eq(0))
            with p.when(self._source.end, self._event("windows")):
                runs.find(self._plan, self._source, self._walk, self._event("runs"))
            p.tick()

    def _step_position(self) -> None:
        p = self._program
        plan = self._plan
        steps = self._shared.steps
        runs = self._shared.runs
        spacing = 1 + (steps.steps > 1)  # a neuron's state is read, and written back
        if drives := self._ram("drives"):
            with p.when(steps.opens_frame, self._event("summed")):
                self._find_runs()
                with self._each_drive(spacing=1) as item:
                    item.write(drives, item["slot"], item["drive"])
            with p.each(f"{plan.name}_held", plan.channels, spacing=spacing) as item:
                self._locate(item, item["index"])
                item["drive"] = item.fetch(drives, item["slot"]).drive
                self._step_neuron(item)
            return
        self._find_runs()
        wakes = runs.end.any() | steps.is_first if plan.sleeps and self._walk and runs else 1
        with p.when(wakes, self._event("awake")), self._each_drive(spacing) as item:
            self._step_neuron(item)

    def step(self) -> None:
        """Add the layer's steps for one time step to the program."""
        p = self._program
        plan = self._plan
        wakes = self._source.end.any() | self._shared.steps.is_first if plan.sleeps else 1
        with p.when(wakes, self._event("steps")) as branch:
            if plan.structure.recurrent:
                self._feed_back()
            if self._sink:
                self._sink.restart()
                p.tick()
            with self._walk.each(self._sink) if self._walk else nullcontext():
                self._step_position()
                p.tick()
            if self._sink and not self._walk:
                self._sink.close_position(p, Const(0))
            branch.otherwise()
            if self._sink:
                self._sink.clear()
        p.tick()
