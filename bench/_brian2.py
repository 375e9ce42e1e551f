"""PositCL's network and rule in Brian2's C++ standalone mode, for positcl_speed.py.

It is one run with no Python in the loop, in float32, and it quantises nothing. Gradients are added
as spikes arrive, so they come a step later than ours.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import brian2 as b
import numpy as np

design = json.loads(
    Path("design.json").read_text(), object_hook=lambda keys: SimpleNamespace(**keys)
)
task = np.load("task.npz")
rule = design.rule
steps = design.network.steps
samples = task["samples"]
targets = task["targets"]
outputs = targets.max() + 1
b.set_device("cpp_standalone", directory="build")
b.prefs.core.default_float_dtype = np.float32
b.seed(0)
b.defaultclock.dt = b.ms
sample_time = steps * b.ms
keep = 1 - 1 / design.network.trace_tau
rates = b.TimedArray(samples * (rule.input_rate / 255), sample_time)
labels = b.TimedArray(np.eye(outputs)[targets] * rule.label_rate, sample_time)

inputs = b.NeuronGroup(
    samples.shape[1], "trace : 1", threshold="rand() < rates(t, i)", reset="trace += 1"
)
inputs.run_regularly(f"trace *= {keep}")
inputs.run_regularly("trace = 0", sample_time, order=-1)


def add_layer(source, size, neuron, keys, source_threshold):
    """A layer of `size` neurons, and its plastic synapses from the group `source`.

    `neuron` and `keys` are the design's sections for the layer, and `source_threshold` is the trace
    threshold of `source`.
    """
    names = ("drive", "current", "v", "hold", "error", "u", "slope", "trace", "votes", "count")
    layer = b.NeuronGroup(
        size,
        "\n".join(f"{name} : 1" for name in names),
        threshold=f"v >= {neuron.threshold}",
        reset=f"v = 0; hold = {neuron.refractory}; trace += 1; votes += 1; count += 1",
    )
    layer.run_regularly(f"""
        current += (drive - current) / {neuron.tau_synapse}
        v += ({neuron.resistance} * current - v) / {neuron.tau_membrane}
        v = int(hold < 1) * clip(v, {neuron.floor}, 8)
        hold = clip(hold - 1, 0, 255)
        u += ({rule.error_gain} * error - u) / {rule.error_tau}
        slope = {keys.learning_rate} * u * int(abs(current) < {rule.current_window})
        trace *= {keep}
        drive = 0
        error = 0""")
    layer.run_regularly("\n".join(f"{name} = 0" for name in names[:-1]), sample_time, order=-1)
    synapses = b.Synapses(
        source,
        layer,
        "w : 1\nreference : 1\nm : 1\ng : 1",
        on_pre="drive_post += w\ng += slope_post",
    )
    synapses.connect()
    bound = keys.weight_bound
    initial = f"{rule.initial_low} + rand() * {rule.initial_high - rule.initial_low}"
    synapses.w = f"clip({initial}, -{bound}, {bound})"
    synapses.reference = "w"
    traced = f"trace_pre > {source_threshold} and trace_post > {keys.trace_threshold}"
    update = f"""
        w = clip(w - g * exp(-abs(m * w)), -{bound}, {bound})
        g = 0
        m += {keys.meta_step} * int({traced})"""
    synapses.run_regularly(update, sample_time, order=-3)
    pull = (
        f"clip({rule.consolidation_rate} * count_post, 0, 1) * exp(-abs(m * w)) * (w - reference)"
    )
    follow = f"{rule.consolidate_every / rule.reference_tau} * (w - reference)"
    period = rule.consolidate_every * sample_time
    synapses.run_regularly(f"w -= {pull}\nreference += {follow}", period, order=-2)
    layer.run_regularly("count = 0", period, order=-1)
    return layer, synapses


hidden, first = add_layer(
    inputs, design.network.hidden, design.neuron, rule.hidden, rule.input_trace_threshold
)
output, second = add_layer(
    hidden, outputs, rule.output_neuron, rule.output, rule.hidden.trace_threshold
)
teacher = b.NeuronGroup(outputs, "", threshold="rand() < labels(t, i)")
errors = b.NeuronGroup(
    2 * outputs, "v : 1\nside : 1 (constant)", threshold="v >= 2.5", reset="v -= 2.5"
)
errors.side = np.repeat([1, -1], outputs)
errors.run_regularly("v = clip(v, -0.25, 8)")
errors.run_regularly("v = 0", sample_time, order=-1)
too_many = b.Synapses(output, errors, on_pre="v_post += 2.5 * side_post")
too_few = b.Synapses(teacher, errors, on_pre="v_post -= 2.5 * side_post")
to_output = b.Synapses(errors, output, on_pre="error_post += side_pre")
for paired in (too_many, too_few, to_output):
    paired.connect(f"i % {outputs} == j % {outputs}")
to_hidden = b.Synapses(errors, hidden, "feedback : 1", on_pre="error_post += side_pre * feedback")
to_hidden.connect()
drawn = np.random.default_rng(0).uniform(-1, 1, outputs * len(hidden)) * rule.feedback_bound
to_hidden.feedback = np.tile(drawn, 2)
votes = b.StateMonitor(output, "votes", True, dt=sample_time, order=-4)
b.run(len(samples) * sample_time)

right = np.mean(votes.votes[:, 1:].argmax(axis=0) == targets[:-1])
print(json.dumps([b.device._last_run_time / len(samples), right]))
