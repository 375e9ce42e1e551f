import pytest
import tomli_w

from spikewright import InputError, load_design
from spikewright.model.design.file import PRESETS, design_to_toml
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("network.hiden=3", "network: has no key 'hiden'. Did you mean 'hidden'"),
        ("netwrok.hidden=3", "'netwrok'. Did you mean 'network'"),
        ("rule.hidden.lerning_rate=1", "rule.hidden: .* Did you mean 'learning_rate'"),
        ("network.hidden=0", "network.hidden = 0: .* nearest valid value is 1"),
        ("network.hidden=1000000000", "nearest valid value is 65536"),
        ("network.hidden=2.5", "network.hidden = 2.5: should be a valid integer"),
        ("network.hidden=true", "hidden cannot be true"),
        ("network=3", r"Write \[network\]"),
        ("data.scenario=clas", "scenario cannot be 'clas'. Did you mean 'class'"),
        ("data.train_per_task=al", "Did you mean 'all'"),
        ("data.train_per_task=-5", "data.train_per_task = -5: .* nearest valid value is 1"),
        ("formats.weight=posit20e1", "formats.weight = 'posit20e1': .* 'posit16e1'"),
        ("formats.weight=fixed18f4", "nearest is 'fixed16f4'"),
        ("formats.compute=posit16e1", "must be fixed point"),
        ("formats.compute=fixed16f14", "does not fit formats.compute"),
        ("formats.weight_scale=3", "power of two. The nearest is 4"),
        ("neuron.tau_membrane=15", "Use 16, or leak = 'multiplier'"),
        ("neuron.threshold=nan", "neuron.threshold = nan: should be a finite"),
        ("neuron.threshold=100", "neuron.threshold = 100 .* nearest that does is 7.99"),
        ("rule.kind=positCl2", "Did you mean 'positcl'"),
        ("preset=sasnn", "Did you mean 'sa-snn'"),
        ("name=a;b", "nearest is 'a_b'"),
        ("name=1x", "nearest is 'chip_1x'"),
        ("hidden", "write section.key=value"),
        ("network.top_k=3", "network.top_k has no effect with rule.kind = 'positcl'"),
        pytest.param("seed=" + "[" * 3000, "nested over 16 deep", id="deep value"),
        pytest.param("a." * 3000 + "b=1", "is no key", id="deep key"),
    ],
)
def test_a_bad_key_is_refused_with_its_name_and_the_nearest_choice(override, message):
    with pytest.raises(InputError, match=message):
        Network(load_design("positcl", [override]), Shape(784, 2))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_resolved_design_reads_back_the_same(preset, tmp_path):
    design = load_design(preset, ["data.class_order=[3, 1]", "formats.weight=posit6e0", "seed=9"])
    (tmp_path / "d.toml").write_text(design_to_toml(design))
    assert load_design(tmp_path / "d.toml") == design


def test_letter_case_line_ends_and_a_byte_order_mark_change_nothing(tmp_path):
    text = 'Preset = "PositCL"\r\n\r\n[Data]\r\nSource = "MNIST-5k"\r\n'
    text += '[FORMATS]\r\nweight = "Posit8E1 "\r\n'
    (tmp_path / "d.toml").write_bytes(text.encode("utf-8-sig"))
    assert load_design(tmp_path / "d.toml") == load_design("positcl")


@pytest.mark.parametrize(("kind", "preset"), [("positcl", "positcl"), ("EWC-SNN", "sa-snn")])
def test_a_learner_named_alone_gets_the_preset_that_suits_it(kind, preset):
    assert load_design(overrides=[f"rule.kind={kind}"]).network == load_design(preset).network


@pytest.mark.parametrize(
    "overrides",
    [
        "neuron.threshold=1.0",
        "network.trace_tau=4",
        "neuron.tau_membrane=4",
        "rule.kind=lda network.hidden=50",
        "rule.kind=sa-snn formats.rounding=nearest",
        "rule.kind=two-layer rule.output_neuron.resistance=2",
    ],
)
def test_a_key_with_no_effect_is_refused(overrides):
    with pytest.raises(InputError, match=overrides.split()[-1].split("=")[0] + " has no effect"):
        load_design("selective", overrides.split())


def test_a_file_that_lists_every_key_of_its_preset_opens(tmp_path):
    (tmp_path / "d.toml").write_text(tomli_w.dumps(load_design().model_dump(mode="json")))
    assert load_design(tmp_path / "d.toml") == load_design()
    assert load_design(tmp_path / "d.toml", ["neuron.kind=lif"]).neuron.tau_membrane == 16


@pytest.mark.parametrize("as_design", [False, True])
def test_a_rule_brings_its_own_network_to_another_presets_data(as_design):
    source = load_design("positcl") if as_design else "positcl"
    mixed = load_design(source, ["rule.kind=sa-snn"])
    assert mixed.circuit == load_design("sa-snn").circuit
    assert mixed.data == load_design("positcl").data


def test_a_path_is_relative_to_the_design_file(tmp_path):
    (tmp_path / "d.toml").write_text('[data]\nsource = "my data/x.npz"')
    assert load_design(tmp_path / "d.toml").data.source == str(tmp_path / "my data" / "x.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed = ", "not valid TOML"),
        ("seed = 1".encode("utf-16"), "UTF-8"),
        (b"#" * 2**21, "1 MiB"),
        (b"[" + b"a." * 2000 + b"b]", "nested over 16 deep"),
        (b"[neuron]\nthreshold = 2.0", "neuron.threshold has no effect"),
    ],
    ids=["syntax", "utf-16", "huge", "deep", "unused"],
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    (tmp_path / "d.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_design(tmp_path / "d.toml")


def test_the_fingerprint_ignores_only_what_cannot_change_results():
    def fingerprint(*overrides):
        return load_design("positcl", overrides).fingerprint

    assert fingerprint("hardware.lanes=1", "energy.technology=ihp-130nm") == fingerprint()
    assert fingerprint("rule.output.meta_step=0") != fingerprint()
