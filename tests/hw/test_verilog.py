import re
import subprocess

import pytest

from spikewright import InputError, load_design
from spikewright.energy.cells import count_part
from spikewright.hw.hardware import Hardware
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape


def hardware_of(*overrides):
    return Hardware(Network(load_design("positcl", overrides), Shape(784, 2)))


@pytest.mark.parametrize(
    ("block", "es", "peer"),
    [
        *[("posit_decoder", es, peer) for es, peer in enumerate((80, 130, 162))],
        *[("posit_encoder", es, peer) for es, peer in enumerate((105, 156, 140))],
    ],
)
def test_the_codec_is_smaller_than_its_peers(block, es, peer):
    cells = count_part(
        hardware_of(f"formats.weight=posit8e{es}", "formats.rounding=nearest"), block
    )
    assert 50 < cells.total < peer
    assert cells.flip_flops == 0


def test_the_neuron_and_top_k_are_small():
    assert count_part(hardware_of(), "lif").total <= 400
    top_k = count_part(Hardware(Network(load_design("sa-snn"), Shape(784, 10))), "top_k")
    assert 10 * (16 + 10) < top_k.flip_flops < top_k.total < 1525


def test_two_designs_compile_together_with_no_empty_module_or_path(tmp_path):
    texts = []
    for name in ("left", "right"):
        hardware = hardware_of(f"name={name}")
        texts += [hardware.verilog(block) for block in ("posit_decoder", "lif", "top_k")]
    cores = [hardware_of(f"name={name}").verilog("core") for name in ("left", "right")]
    (tmp_path / "both.v").write_text("\n".join(texts + cores))
    subprocess.run(["iverilog", "-g2005", "both.v"], cwd=tmp_path, check=True)
    bodies = re.findall(r"^module .*?^endmodule", "\n".join(texts), re.DOTALL | re.MULTILINE)
    assert len(bodies) == 8
    assert all("assign" in body and ".py" not in body for body in bodies)
    assert set(re.findall(r"(?:in|out)put (?:signed )?\[.*\] (\w+);", texts[0])) == {
        "posit",
        "fixed",
    }


@pytest.mark.parametrize(
    ("override", "blocks", "message"),
    [("seed=0", ["topk"], "Did you mean 'top_k'"), ("formats.weight=float32", None, "no hardware")],
)
def test_a_block_that_cannot_be_built_is_refused(override, blocks, message):
    with pytest.raises(InputError, match=message):
        hardware_of(override).choose_blocks(blocks)
