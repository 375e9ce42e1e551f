"""What a core offers its host after shipping, through its ports and against the model."""

import numpy as np
import pytest

from spikewright import InputError, connect, load_design
from spikewright.hw.host.driver import to_stream, to_words
from spikewright.hw.sequencer.words import depth_of, streamed_word_bytes
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import CONTROL, RESULT, STATUS, flag

KEYS = "network.hidden=7 network.top_k=2 hardware.lanes=3"


@pytest.fixture
def flow(tiny_flow):
    return tiny_flow("selective", KEYS)


def assert_same(chip, model, samples, threshold=0.5):
    np.testing.assert_equal(chip.state(), model.state())
    np.testing.assert_equal(chip.answer(samples, threshold), model.answer(samples, threshold))


@pytest.mark.parametrize(
    ("by_bus", "keys"), [(False, []), (True, []), (False, ["hardware.host_ports=false"])]
)
def test_a_core_learns_a_new_class_and_forgets_an_old_one(flow, by_bus, keys):
    design = load_design(flow.design, keys)
    samples, targets = flow.scenario.train_excerpt(120)
    novel = np.zeros_like(samples[:3])
    novel[:, 0, :4] = [[250, 240, 230, 220], [240, 250, 230, 210], [255, 230, 240, 220]]
    everything = np.concatenate([samples[::5], novel, np.zeros_like(novel)])
    model = connect(design)
    with connect(design, "simulator", by_bus=by_bus) as chip:
        for learner in (model, chip):
            learner.learn(samples, targets)
        assert_same(chip, model, everything)
        assert chip.answer(novel).unknown.all()
        for learner in (model, chip):
            learner.learn(novel[:1], np.array([6]))
        assert_same(chip, model, everything)
        assert chip.predict(novel).tolist() == [6, 6, 6]
        assert not chip.answer(novel).unknown.any()
        for learner in (model, chip):
            learner.forget(0)
        assert_same(chip, model, everything)
        assert chip.state()["class_sizes"][0] == 0
        assert 0 not in chip.predict(everything)


def test_the_flag_follows_the_threshold(flow):
    samples, targets = flow.scenario.train_excerpt(120)
    with connect(flow.design, "simulator") as chip:
        chip.learn(samples, targets)
        middle = np.sort(chip.answer(samples).confidences)[60]
        for threshold in (0, middle, middle + 1 / 256, 0.99):
            answers = chip.answer(samples, threshold)
            assert np.array_equal(answers.unknown, answers.confidences < threshold)
        assert 0 < chip.answer(samples, middle).unknown.sum() <= 60


@pytest.mark.parametrize("enabled", [False, True])
def test_the_interrupt_is_high_while_a_result_waits(flow, enabled):
    samples, targets = flow.scenario.train_excerpt(40)
    with connect(flow.design, "simulator") as chip:
        chip.learn(samples, targets)
        [expected] = chip.results(samples[-1:])
        [packet] = chip.packets(samples[-1:])
        chip.put(CONTROL, flag(CONTROL, "run", "by_bus", *["interrupt"] * enabled))
        assert chip.link.read(registers.RESULT_REGISTER.offset, 1) is None
        chip.put(registers.LENGTH, len(packet))
        words = np.frombuffer(packet + b"\xff" * (-len(packet) % 4), "<u4")
        chip.put(registers.PACKET, words[:-1])
        assert not chip.link.wait_for_interrupt(2000)
        chip.put(registers.PACKET, words[-1:])
        assert chip.link.wait_for_interrupt(2000) == enabled
        assert chip.get(STATUS) & flag(STATUS, "result")
        assert chip.link.wait_for_interrupt(0) == enabled
        assert chip.get(registers.RESULT_REGISTER) == expected
        assert not chip.link.wait_for_interrupt(100)


def test_state_streams_at_a_beat_a_cycle(flow):
    model = connect(flow.design)
    model.learn(*flow.scenario.train_excerpt(120))
    weights = model.memories()[0]
    stream = to_stream(weights, to_words(weights, model.state()["weights"], 3))
    assert len(stream) == depth_of(weights, 3) * streamed_word_bytes(weights, 3)
    with connect(flow.design, "simulator") as chip:
        chip.put(CONTROL, flag(CONTROL, "load"))
        chip.put(registers.WINDOW, 0)
        start = chip.link.clock()
        assert chip.link.send(stream) == 0
        assert chip.link.clock() - start <= len(stream) + 4
        chip.put(registers.WINDOW, 0)
        assert chip.link.send(stream + bytes(4)) == 1 << RESULT["bad_length"].low
        chip.put(CONTROL, flag(CONTROL, "run"))
        chip.put(registers.WINDOW, 0)
        chip.put(registers.DUMP, 0)
        start = chip.link.clock()
        assert chip.link.take_dump(len(stream)) == stream
        assert chip.link.clock() - start <= len(stream) // 4 + 4

        chip.link.stall(40)
        chip.load_state(model.state())
        np.testing.assert_equal(chip.state(), model.state())
        chip.streams_state = False
        np.testing.assert_equal(chip.state(), model.state())


def test_a_core_without_host_ports_is_not_asked_to_use_them(flow):
    design = load_design(flow.design, ["hardware.host_ports=false"])
    with pytest.raises(InputError, match="host_ports"):
        connect(design, "simulator", by_bus=True)
