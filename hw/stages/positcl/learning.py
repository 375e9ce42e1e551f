"""PositCL's errors, gradients and the end of a sample. It mirrors `model.stages.positcl`."""

from amaranth import Cat, Mux, Signal, Value, signed

from spikewright.hw.blocks.logic import named, saturate, times
from spikewright.hw.sequencer.lanes import locate
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import NEVER, event
from spikewright.hw.stages.positcl.network import ForwardStep, LayerParts
from spikewright.hw.stages.positcl.synapses import Synapses
from spikewright.model.stages.positcl.network import LABEL_STREAM, META_STREAM

ERROR_SPIKES = event("error_spikes")


class Learning:
    """The steps that turn a forward step's errors into gradients, and those into new weights."""

    def __init__(self, network: ForwardStep) -> None:
        self.network = network
        self.p = network.p
        self.parts = network.stage.parts
        learner = network.learner
        outputs = network.output.size
        parts = network.stage.parts
        self.rule = learner.rule
        self.timing = learner.network.timing
        self.layers = (network.hidden, network.output)
        self._bits = bits = learner.design.formats.compute.bits
        fields = {"excess": signed(bits), "lack": signed(bits), "spike": signed(2)}
        self._error_neurons = parts.scratch("error_neurons", outputs, fields)
        self._error_spikes = RowList(network.stage, "error_spikes", outputs, outputs, negative=1)
        self._accumulator = parts.unit("error_accumulator")
        self._learns = self.p.register("layer_learns")
        trace = {"trace": bits} if self.rule.has_metaplasticity else {}
        for layer in self.layers:
            parts.scratch(f"{layer.name}.errors", layer.size, {"level": signed(bits), **trace})
            parts.scratch(f"{layer.name}.step_gradients", 1, bits, layer.size)
        self._synapses = Synapses(network)
        if self.rule.accumulate_samples:
            self._adders = [parts.unit("gradient_adder") for _ in network.lanes.enabled]

    def _fire_errors(self, step: Value) -> None:
        p = self.p
        network = self.network
        ram = self._error_neurons
        network.random.open(LABEL_STREAM, step)
        network.random.draw(p, 0)
        p.tick(network.random.latency)
        label_fires = p.register("label_fires")
        p.set(label_fires.eq(network.random.bits < self.timing.label_probability))
        self._error_spikes.clear()
        with p.each("errors", network.output.size, spacing=2) as item:
            item.read(network.output.neurons.ram, item["index"])
            item["before"] = zero_if(network.steps.is_first, item.fetch(ram, item["index"]))
            wanted = label_fires & (item["index"] == network.stage.sample.tag.label)
            item["surplus"] = network.output.neurons.ram.value.spike - wanted
            item.tick()
            sides = {side: self.parts.unit("error_neuron") for side in ("excess", "lack")}
            for (side, unit), sign in zip(sides.items(), (1, -1), strict=True):
                drive = _with_sign(item["surplus"], sign * self.timing.error_step)
                item.start(unit, drive=drive, voltage=item["before"][side])
            item.tick()
            spike = named(
                p.m, "error_spike", sides["excess"].output.spike - sides["lack"].output.spike
            )
            voltages = {side: unit.output.voltage for side, unit in sides.items()}
            item.write(ram, item["index"], voltages | {"spike": spike})
            with item.when(spike.any(), ERROR_SPIKES):
                self._error_spikes.append(item, row=item["index"], negative=spike[-1])

    def _step_error(self, item: Item, layer: LayerParts) -> None:
        """From an item's `error`, the drive of U, to its neuron's gradient in this step."""
        errors = layer.ram("errors")
        neurons = layer.neurons.ram
        network = self.network
        item.read(neurons, item["neuron"])
        item["before"] = zero_if(network.steps.is_first, item.fetch(errors, item["neuron"]))
        item["spike"] = neurons.value.spike
        item["current"] = neurons.value.current if layer.model.neuron.current_based else 0
        item.tick()
        after = {"level": self._accumulator.output.level}
        if self.rule.has_metaplasticity:
            item.start(network.trace, trace=item["before"].trace, spike=item["spike"])
            after["trace"] = network.trace.output.trace
        fields = {"error": item["error"], "current": item["current"]}
        gradient = item.call(self._accumulator, level=item["before"].level, **fields).gradient
        item.write(errors, item["neuron"], after)
        item.write(layer.ram("step_gradients"), network.lanes.word, gradient, item["lane"])
        item.set_if(gradient.any(), self._learns.eq(1))
        if self.timing.pull_rate:
            with item.when(item["spike"], layer.learned("spikes_out")):
                count = item.fetch(layer.ram("spike_counts"), item["neuron"])
                item.write(layer.ram("spike_counts"), item["neuron"], count + 1)

    def _find_gradients(self, layer: LayerParts) -> None:
        p = self.p
        lanes = self.network.lanes
        neurons = self.p.count * layer.size
        p.set(self._learns.eq(0))
        with lanes.each_word(layer.ram("weights" if layer.is_output else "feedback")):
            if not layer.is_output:
                with lanes.sum_rows(
                    layer.ram("feedback"), self._error_spikes.end, ERROR_SPIKES
                ) as item:
                    self._error_spikes.fetch(item)
            with lanes.drain(f"{layer.name}_error", neurons, spacing=2) as item:
                if layer.is_output:  # its feedback is one constant, from its own error neurons
                    spike = item.fetch(self._error_neurons, item["neuron"]).spike
                    item["error"] = _with_sign(spike, int(layer.model.feedback[0, 0]))
                else:
                    item.tick()
                    item["error"] = saturate(p.m, "error", item["total"], self._bits)
                self._step_error(item, layer)

    def _add_gradients(self, layer: LayerParts) -> None:
        p = self.p
        lanes = self.network.lanes
        sums = layer.ram("gradients")
        fresh = layer.ram("step_gradients")
        rows = layer.count("gradient_rows")
        adds = layer.count("gradient_adds")
        with lanes.each_word(sums):
            p.read_word(fresh, lanes.word, values=layer.count("learning_steps") * layer.size)
            p.tick()
            p.set(lanes.enabled.eq(lanes.enabled & Cat(value.any() for value in fresh.word)))
            with layer.inputs.each(f"{layer.name}_add", rows * fresh.depth, spacing=2) as item:
                with item.when(lanes.word == 0, rows):
                    item.write(layer.ram("pending"), item["row"], 1)
                item["address"] = (lanes.base + item["row"])[: len(lanes.base)]
                item.tick()
                item.read_word(sums, item["address"], values=adds)
                item.tick()
                for n, adder in enumerate(self._adders[: sums.lanes]):
                    fields = {"total": sums.word[n], "gradient": fresh.word[n]}
                    adder.request(item.valid & lanes.enabled[n], NEVER if n else adds, fields)
                item.tick()
                item.wait_for(sums)
                word = Cat(adder.output.total for adder in self._adders[: sums.lanes])
                item.write_word(sums, item["address"], word, lanes.enabled, values=adds)

    def step(self, step: Value) -> None:
        """One time step: the error neurons fire, and each layer takes its gradients."""
        self._fire_errors(step)
        for layer in self.layers:
            self._find_gradients(layer)
            with self.p.when(self._learns, layer.count("learning_steps")):
                if self.rule.accumulate_samples:
                    self._add_gradients(layer)
                else:
                    self._synapses.update_spiking_rows(layer, step)

    def _is_due(self, name: str, every: int) -> Value:
        """Whether this sample ends a run of `every`. The remainder is found a bit at a time."""
        number = self.network.stage.samples_learned
        p = self.p
        if every & (every - 1) == 0:
            return number[: every.bit_length() - 1].all()
        remainder: Signal = p.register(f"{name}_remainder", range(every))
        p.set(remainder.eq(0))
        with p.each(name, len(number)) as item:
            doubled = Cat(number[::-1].bit_select(item["index"], 1), remainder)
            item.set(remainder.eq(Mux(doubled >= every, doubled - every, doubled)))
        return remainder == every - 1

    def _list_high_traces(self, layer: LayerParts | None) -> None:
        """Of a layer, or of the inputs."""
        p = self.p
        network = self.network
        sample = self.network.stage.sample
        listed = layer.spikes if layer else network.input_spikes
        listed.clear()
        if layer:
            with p.each(f"{layer.name}_traces", layer.size) as item:
                trace = item.fetch(layer.ram("errors"), item["index"]).trace
                with item.when(trace > layer.model.trace_threshold, layer.count("high_traces")):
                    listed.append(item, row=item["index"])
            return
        with p.each("input_traces", sample.listed, event("train:nonzero_inputs")) as item:
            item.read(sample.rows, item["index"])
            trace = item.fetch(network.input_traces, item["index"])
            threshold = network.learner.network.inputs.trace_threshold
            with item.when(trace > threshold, event("high_traces")):
                listed.append(item, row=sample.rows.value)

    def finish_sample(self) -> None:
        """Apply gathered gradients, and consolidate, on the samples where either is due."""
        p = self.p
        rule = self.rule
        if rule.accumulate_samples:
            due = self._is_due("apply", rule.accumulate_samples)
            with p.when(due, self.layers[0].count("applications")):
                for layer in self.layers:
                    self._synapses.apply_gradients(layer)
        if self.timing.pull_rate:
            due = self._is_due("consolidate", rule.consolidate_every)
            with p.when(due, self.layers[0].count("consolidations")):
                for layer in self.layers:
                    self._synapses.consolidate(layer)
        if rule.has_metaplasticity:
            self._list_high_traces(None)
            self._raise_metas()

    def _raise_metas(self) -> None:
        p = self.p
        network = self.network
        unit = self.parts.unit("metaplasticity")
        rows = event("high_traces")
        for layer in self.layers:
            self._list_high_traces(layer)
            metas = layer.ram("metas")
            step = layer.model.synapses.meta_step
            if step:
                network.random.open(layer.model.first_stream + META_STREAM, network.steps.steps)
                with p.repeat(f"{layer.name}_meta_row", layer.inputs.end, rows) as place:
                    row = p.fetch(layer.inputs.ram, place).row
                    with layer.spikes.each(
                        f"{layer.name}_meta", layer.count("meta_raises"), 2
                    ) as item:
                        word, item["lane"] = locate(p.m, item["row"], metas.lanes)
                        item["address"] = (times(word, layer.rows) + row)[: len(network.lanes.base)]
                        item["position"] = times(row, layer.size) + item["row"]
                        item.tick()
                        network.random.draw(item, item["position"])
                        item["meta"] = item.fetch(metas, item["address"], item["lane"])
                        item.tick(network.random.latency - metas.latency)
                        fields = {"step": step, "random": network.random.bits}
                        item["meta"] = item.call(unit, meta=item["meta"], **fields).meta
                        item.wait_for(metas)
                        item.write(metas, item["address"], item["meta"], item["lane"])
            rows = layer.count("high_traces")


def _with_sign(sign: Value, size: int) -> Value:
    """`size` times a sign of −1, 0 or 1."""
    return Mux(sign[-1], -size, Mux(sign[0], size, 0))
