"""The one pipeline that moves PositCL's weights and references, a synapse a cycle.

It mirrors `model.stages.positcl.synapses`. Updates are far rarer than spikes, so one copy of its
multipliers serves every lane.
"""

from collections.abc import Callable

from amaranth import Cat, Mux, Signal, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import NEVER, Count
from spikewright.hw.stages.positcl.network import ForwardStep, LayerParts
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.stages.positcl.network import FOLLOW_STREAM, PULL_STREAM, UPDATE_STREAM
from spikewright.model.stages.positcl.units import PLASTICITY_BITS, RATE_BITS


class Synapses:
    """The passes over a layer's synapses. Each decodes, moves and encodes what it visits."""

    def __init__(self, network: ForwardStep) -> None:
        self.network = network
        self.p = network.p
        self.lanes = network.lanes
        self._parts = network.stage.parts
        learner = network.learner
        register = network.p.register
        self._rule = learner.rule
        self._timing = learner.network.timing
        self._layers = (network.hidden, network.output)
        size = len(network.lanes.enabled)
        self._in_output = register("in_output_layer")
        self._stream = register("pass_kind", 2)
        self._position = register(
            "row_position", range(max(e.rows * e.size for e in self._layers) + 1)
        )
        self._address = register("synapse_address", len(self.lanes.base))
        bits = learner.design.formats.weight.bits
        self._codes = [register(f"new_code_{lane}", bits) for lane in range(size)]
        self._changed = register("codes_changed", size)

    def _total(self, count: Callable[[LayerParts], Count]) -> Count:
        return sum(map(count, self._layers), NEVER)

    def _events(self, name: str) -> Count:
        return self._total(lambda layer: layer.count(name))

    def _either(self, value: Callable[[LayerParts], Value | int]) -> Value:
        hidden, output = self._layers
        return Mux(self._in_output, value(output), value(hidden))

    def _lane_of(self, part: str, lane: Value) -> Value:
        def of_layer(layer: LayerParts) -> Value:
            return Value.cast(layer.ram(part).word[lane]).as_unsigned()

        return self._either(of_layer)

    def _consolidating_gradient(self, item: Item, follows: Value) -> None:
        """The pull of a weight toward its reference, or of a reference toward its weight."""
        pulls = self._stream == PULL_STREAM
        timing = self._timing
        spikes = self._either(lambda layer: layer.ram("spike_counts").value)
        for layer, chosen in zip(self._layers, (~self._in_output, self._in_output), strict=True):
            synapses = layer.count("consolidations") * (layer.rows * layer.size)
            with item.when(pulls & chosen, synapses):
                item.read(layer.ram("spike_counts"), item["neuron"])
        item.tick()
        exact = times(spikes, timing.pull_rate)
        rate = Mux(exact[RATE_BITS:].any(), 1 << RATE_BITS, exact[:RATE_BITS])
        item["rate"] = Mux(follows, timing.follow_rate, rate)
        item["anchored"] = Mux(follows, item["code"] != item["anchor"], pulls & spikes.any())
        with item.when(item["anchored"], self._events("pulls") + self._events("follows")):
            item["value"] = item.call(self._parts.unit("decoder"), value=item["code"])
            item["anchor"] = item.call(self._parts.unit("decoder"), value=item["anchor"])
            item.tick()
            fields = {name: item[name] for name in ("value", "anchor", "rate")}
            pull = item.call(self._parts.unit("consolidation"), **fields).gradient
        given = Mux(self._stream == UPDATE_STREAM, item["gradient"], 0)
        item["gradient"] = Mux(item["anchored"], pull.as_unsigned(), given)

    def _move_synapse(self, item: Item, follows: Value) -> None:
        parts = self._parts
        random = self.network.random
        item["weight"] = item.call(parts.unit("decoder"), value=item["code"])
        item["position"] = self._position + item["neuron"]
        item.tick()
        random.draw(item, item["position"])
        plasticity = 1 << PLASTICITY_BITS
        if self._rule.has_metaplasticity:
            exponential = parts.unit("exponential")
            assert exponential.latency == random.latency
            with item.when(~follows, self._events("updates")):
                item.start(exponential, meta=item["meta"], weight=item["weight"])
            plasticity = Mux(follows, plasticity, exponential.output.plasticity)
        item.tick(random.latency)
        item["dither"] = random.bits[:DITHER_BITS]
        high = self.network.learner.design.formats.high
        moved = item.call(
            parts.unit("synapse_update"),
            weight=item["weight"],
            gradient=item["gradient"],
            plasticity=plasticity,
            bound=Mux(follows, high, self._either(lambda layer: layer.model.synapses.bound)),
            dither=random.bits[DITHER_BITS:],
        ).weight
        encodes = self._events("encodes") + self._events("reference_encodes")
        with item.when(moved != item["weight"], encodes):
            item["new_code"] = item.call(parts.unit("encoder"), value=moved, random=item["dither"])
            item.tick()
            for lane, (code, changed) in enumerate(zip(self._codes, self._changed, strict=True)):
                loads = code.eq(item["new_code"]), changed.eq(item["new_code"] != item["code"])
                item.set_if(item["lane"] == lane, *loads)

    def _update_word(self) -> None:
        """From the words that were just read, to `_codes` and `_changed`."""
        p = self.p
        lanes = self.lanes
        follows = named(p.m, "following", self._stream == FOLLOW_STREAM)
        synapses = self._total(
            lambda layer: (
                (layer.count("update_rows") + layer.count("consolidations") * layer.rows)
                * layer.size
            )
        )
        p.set(self._changed.eq(0))
        with p.each("update", lanes.width, synapses) as item:
            item["lane"] = item["index"]
            item["neuron"] = lambda: lanes.neuron_at(item["lane"])
            item.tick()
            source = "gradients" if self._rule.accumulate_samples else "step_gradients"
            item["code"] = self._lane_of("weights", item["lane"])
            item["gradient"] = self._lane_of(source, item["lane"])
            if self._rule.has_metaplasticity:
                item["meta"] = self._lane_of("metas", item["lane"])
            item["anchored"] = 0
            if self._timing.pull_rate:
                weight = item["code"]
                reference = self._lane_of("references", item["lane"])
                item["code"] = Mux(follows, reference, weight)
                item["anchor"] = Mux(follows, weight, reference)
                self._consolidating_gradient(item, follows)
            item.tick()
            moves = Mux(follows, item["anchored"], item["gradient"].any())
            with item.when(moves, self._events("updates") + self._events("follows")):
                self._move_synapse(item, follows)

    def _begin(self, layer: LayerParts, stream: int, step: Value | int) -> None:
        self.p.set(self._in_output.eq(layer.is_output), self._stream.eq(stream))
        self.network.random.open(layer.model.first_stream + stream, step)

    def _update_row(
        self, layer: LayerParts, row: Value, reads: dict[str, Count], target: Ram, writes: Count
    ) -> None:
        """`reads` names the memories to read, with the values that are wanted from each."""
        p = self.p
        lanes = self.lanes
        synapses = self.p.count * layer.size
        p.set(self._position.eq(times(row, layer.size)))
        with lanes.each_word(target):
            p.set(self._address.eq(lanes.base + row))
            p.tick()
            for part, values in reads.items():
                if part != "metas" or self._rule.has_metaplasticity:
                    address = lanes.word if part == "step_gradients" else self._address
                    p.read_word(layer.ram(part), address, values=values)
            p.run(self._update_word)
            p.write_word(target, self._address, Cat(self._codes), self._changed, values=writes)
            if "gradients" in reads:
                p.write_word(layer.ram("gradients"), self._address, 0, -1, values=synapses)

    def _descend(self, layer: LayerParts, row: Value, source: str) -> None:
        updates = layer.count("updates") - layer.count("pull_updates")
        reads = {"weights": updates, "metas": updates, source: self.p.count * layer.size}
        self._update_row(layer, row, reads, layer.ram("weights"), layer.count("weight_writes"))

    def _rows_with_gradients(self, layer: LayerParts) -> Count:
        return layer.count("update_rows") - layer.count("consolidations") * int(layer.rows)

    def update_spiking_rows(self, layer: LayerParts, step: Value) -> None:
        """Move the weights from each input that spiked by this time step's gradients."""
        self._begin(layer, UPDATE_STREAM, step)
        rows = self._rows_with_gradients(layer)
        with self.p.repeat(f"{layer.name}_spike", layer.inputs.end, rows) as place:
            self._descend(layer, self.p.fetch(layer.inputs.ram, place).row, "step_gradients")

    def apply_gradients(self, layer: LayerParts) -> None:
        """Move each row of weights that has gradients gathered from earlier samples."""
        p = self.p
        pending = layer.ram("pending")
        self._begin(layer, UPDATE_STREAM, self.network.steps.steps)
        with p.repeat(f"{layer.name}_pending_row", layer.rows) as row:
            is_pending: Signal = p.fetch(pending, row)
            with p.when(is_pending, self._rows_with_gradients(layer)):
                p.write(pending, row, 0)
                self._descend(layer, row, "gradients")

    def consolidate(self, layer: LayerParts) -> None:
        """Pull each weight toward its reference, and move each reference toward its weight."""
        p = self.p
        steps = self.network.steps.steps
        every = p.count * (layer.rows * layer.size)
        both = {"weights": every, "references": every}
        self._begin(layer, PULL_STREAM, steps)
        with p.repeat(f"{layer.name}_pulled_row", layer.rows) as row:
            # The values that a pull writes are among `weight_writes`, which `_descend` counts.
            reads = both | {"metas": layer.count("pull_updates")}
            self._update_row(layer, row, reads, layer.ram("weights"), NEVER)
        with p.each(f"{layer.name}_forget", layer.size) as item:
            item.write(layer.ram("spike_counts"), item["index"], 0)
        self._begin(layer, FOLLOW_STREAM, steps)
        with p.repeat(f"{layer.name}_followed_row", layer.rows) as row:
            references = layer.ram("references")
            writes = layer.count("reference_writes")
            self._update_row(layer, row, both, references, writes)
