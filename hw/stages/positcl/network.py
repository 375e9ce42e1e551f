"""PositCL's forward step in a core. It mirrors `model.stages.positcl.network`."""

from amaranth import Value

from spikewright.hw.blocks.logic import look_up
from spikewright.hw.blocks.neuron import synaptic_drive
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.ram import Ram, zero_if
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.population import Population, Steps, elect
from spikewright.hw.stages.random_bits import RandomBits
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.sample_buffer import NONZERO_INPUTS
from spikewright.model.stages.positcl.learner import LAYERS, PositCL
from spikewright.model.stages.positcl.network import INPUT_STREAM


class LayerParts:
    """A layer's neurons and memories. `inputs` lists spikes that reach it, `spikes` its own."""

    def __init__(self, learner: PositCL, stage: RuleHardware, name: str, inputs: RowList) -> None:
        self.name = name
        self.inputs = inputs
        self._parts = stage.parts
        self.model = learner.network.layers[LAYERS.index(name)]
        self.is_output = name == "output"
        self.rows, self.size = self.model.synapses.weights.shape
        votes = {"votes": range(learner.design.network.steps + 1)} if self.is_output else {}
        kind = "output_lif" if self.is_output else "lif"
        self.neurons = Population(stage, name, self.size, kind, **votes)
        if not self.is_output or learner.rule.has_metaplasticity:
            self.spikes = RowList(stage, f"{name}.spikes", self.size, self.size)

    def ram(self, part: str) -> Ram:
        """This layer's memory of that name, such as `weights`."""
        return self._parts.rams[f"{self.name}.{part}"]

    def count(self, name: str) -> Count:
        """This layer's event of that name, in either phase."""
        return event(f"{self.name}.{name}")

    def learned(self, name: str) -> Count:
        """An event that prediction has too, counted in learning only."""
        return event(f"train:{self.name}.{name}")


class ForwardStep:
    """The steps of one time step through both layers, which learning and prediction share."""

    def __init__(self, learner: PositCL, stage: RuleHardware) -> None:
        self.learner = learner
        self.stage = stage
        self.p = stage.program
        inputs = learner.shape.inputs
        self.lanes = Lanes(self.p, stage.parts, "accumulator")
        self.steps = Steps(stage, learner.design.network.steps)
        self.random = RandomBits(stage, self.steps.steps)
        self.input_spikes = RowList(stage, "input.spikes", inputs, inputs)
        self.hidden = LayerParts(learner, stage, "hidden", self.input_spikes)
        self.output = LayerParts(learner, stage, "output", self.hidden.spikes)
        if learner.rule.has_metaplasticity:
            self.trace = stage.parts.unit("trace")
            bits = learner.design.formats.compute.bits
            self.input_traces = stage.parts.scratch("input.traces", inputs, bits)

    def _fire_inputs(self, step: Value) -> None:
        sample = self.stage.sample
        steps = self.steps
        self.random.open(INPUT_STREAM, step)
        self.input_spikes.clear()
        traced = self.learner.rule.has_metaplasticity
        count = NONZERO_INPUTS * steps.steps
        with self.p.each("inputs", sample.listed, count, spacing=1 + traced) as item:
            sample.fetch(item, steps.frame)
            item.tick()
            table = self.learner.network.inputs.probability_of_level
            item["probability"] = look_up(self.p.m, "probability", table, item["level"])
            self.random.draw(item, item["row"])
            item.tick(self.random.latency)
            item["spike"] = self.random.bits < item["probability"]
            item.tick()
            with item.when(item["spike"], self.hidden.count("spikes_in")):
                self.input_spikes.append(item, row=item["row"])
            if traced:
                with item.when(sample.tag.learning, event("train:nonzero_inputs") * steps.steps):
                    before = zero_if(steps.is_first, item.fetch(self.input_traces, item["index"]))
                    item["trace"] = item.call(self.trace, trace=before, spike=item["spike"]).trace
                    item.wait_for(self.input_traces)
                    item.write(self.input_traces, item["index"], item["trace"])

    def _fire_layer(self, layer: LayerParts) -> None:
        lanes = self.lanes
        weights = layer.ram("weights")
        neurons = self.p.count * layer.size
        if not layer.is_output:
            layer.spikes.clear()
        with lanes.each_word(weights):
            with lanes.sum_rows(weights, layer.inputs.end, layer.count("spikes_in")) as item:
                layer.inputs.fetch(item)
            with lanes.drain(f"{layer.name}_fire", neurons, spacing=2) as item:
                item.tick()
                item["drive"] = synaptic_drive(self.p.m, layer.model.neuron, item["total"])
                layer.neurons.step(item, self.steps)
                if layer.is_output:
                    item["votes"] = item["old_votes"] + item["spike"]
                    elect(self.stage, item, item["votes"])
                else:
                    with item.when(item["spike"], layer.count("spikes_out")):
                        layer.spikes.append(item, row=item["neuron"])
                layer.neurons.store(item)

    def fire(self, step: Value) -> None:
        """Fire the inputs, the hidden layer and the output layer, in time step `step`."""
        self._fire_inputs(step)
        self._fire_layer(self.hidden)
        self._fire_layer(self.output)
