"""A core with the front end `edges`, from raw pixels through learning."""

from pathlib import Path

import numpy as np
import pytest
from amaranth.sim import Simulator

from spikewright import Flow, SampleShape, load_design
from spikewright.hw.stages.edges.stage import EdgesHardware
from spikewright.hw.stages.stage import Place
from spikewright.model.stages.edges.stage import Edges

PLAIN = Path(__file__).parents[1] / "plain.toml"
SMALL = ["front_end.kind=edges", "network.hidden=6", "network.top_k=2", "hardware.lanes=3"]
WIDE = "hardware.slots=8 hardware.layout=by-neuron hardware.lanes=24 formats.weight=fixed5f3"
SERIAL = "hardware.pooling=serial"


def stripes(folder, shape, grid, keys=""):
    """Noisy images, striped across or down."""
    generator = np.random.default_rng(0)
    labels = np.arange(60) % 2
    rows, columns = np.indices(shape[:2])[..., None] // 2 % 2
    images = 180 * np.where(labels[:, None, None, None], rows, columns)
    images = (images + generator.integers(76, size=(60, *shape))).astype(np.uint8)
    design = load_design(PLAIN, [*SMALL, f"front_end.grid={grid}", *keys.split()])
    return Flow(design, folder, {"x": images, "y": labels})


@pytest.mark.parametrize(
    ("shape", "grid", "keys", "simulator", "samples"),
    [
        ((13, 16, 1), 3, WIDE, "compiled", 40),
        ((4, 12, 3), 2, "", "compiled", 40),
        ((9, 3, 2), 1, SERIAL, "compiled", 40),
        ((5, 6, 1), 2, "hardware.slots=2", "icarus", 3),
    ],
)
def test_the_core_equals_the_model(shape, grid, keys, simulator, samples, tmp_path):
    flow = stripes(tmp_path, shape, grid, keys)
    result = flow.sim(["core"], samples=samples, simulator=simulator)
    assert result["blocks"]["core"]["failure"] is None
    assert result["comparisons"] > samples


def through_stage(stage, images):
    """What the stage alone sends for these images, which come with gaps."""
    slots = stage.input_format.slots
    found = np.zeros((len(images), stage.model.output.inputs), int)
    generator = np.random.default_rng(0)

    async def send(context):
        for beats in images.reshape(len(images), -1, slots).tolist():
            for number, beat in enumerate(beats, 1):
                items = [{"keep": 1, "value": value} for value in beat]
                context.set(stage.i.payload, {"items": items, "last": number == len(beats)})
                context.set(stage.i.valid, 1)
                await context.tick().until(stage.i.ready)
                context.set(stage.i.valid, 0)
                if generator.random() < 0.2:
                    await context.tick()

    async def take(context):
        context.set(stage.o.ready, 1)
        for levels in found:
            is_last = False
            while not is_last:
                (beat,) = await context.tick().sample(stage.o.payload).until(stage.o.valid)
                is_last = beat.last
                for item in (each for each in beat["items"] if each.keep):
                    levels[item["index"]] = item.value

    simulator = Simulator(stage)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.add_testbench(take)
    simulator.run()
    return found


@pytest.mark.parametrize("seed", range(1, 7))
def test_the_stage_equals_its_model_at_any_size(seed):
    generator = np.random.default_rng(seed)
    is_serial = seed % 4 == 3
    height, width = generator.integers(3, 8 if is_serial else 13, 2).tolist()
    shape = SampleShape(height, width * (1 + seed % 4 // 2), int(generator.integers(1, 5)))
    keys = [
        "front_end.kind=edges",
        f"front_end.grid={generator.integers(1, 5)}",
        "hardware.slots=4",
    ]
    model = Edges(load_design(None, keys + [SERIAL] * is_serial), shape)
    images = generator.integers(256, size=(2, 1, shape.inputs), dtype=np.uint8)
    found = through_stage(EdgesHardware(model, Place(offered_slots=4)), images)
    assert np.array_equal(found, model.forward(images)[:, 0])


def test_its_blocks_are_verified_and_priced(tmp_path):
    flow = stripes(tmp_path, (13, 16, 1), 3)
    names = ("edge_detector", "shares", "pool_across", "pool_down")
    blocks = [f"front_end_{name}" for name in names]
    assert flow.sim(blocks)["passed"]
    items = [item for item in flow.energy()["items"] if item["phase"] == "inference"]
    counts = {item["name"]: item["count"] for item in items}
    assert counts["front_end_edge_detector"] == 11 * 14
    assert counts["front_end.lines0 write"] == 6 * 16


def test_no_memory_of_the_stage_grows_with_the_height(tmp_path):
    def lines(height):
        memories = stripes(tmp_path / str(height), (height, 16, 1), 3).hardware.memories()
        return [(each.name, each.rows) for each in memories if each.name.startswith("front_end")]

    assert lines(20) == lines(200) != []


def test_its_gates_agree_with_the_model_and_the_estimate(tmp_path):
    flow = stripes(tmp_path, (5, 6, 1), 2, "hardware.host_ports=false")
    flow.train()
    result = flow.energy(Path(__file__).parents[1] / "energy/toy.lib", check=True)
    assert result["logic_pj_estimated"] == pytest.approx(result["logic_pj_gate_level"], rel=0.1)
    assert any(item["name"] == "front_end_edge_detector" for item in result["items"])
