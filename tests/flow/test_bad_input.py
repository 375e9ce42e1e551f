"""Each mistake ends with status 2 and a message that names it, and harms no finished run."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, load_design
from spikewright.cli import main

TOY = (Path(__file__).parents[1] / "energy" / "toy.lib").read_text()
FILES = {
    "file": "",
    "quotes.toml": "name = “mine”",
    "typo.toml": "[netwrok]\nhidden = 3",
    "utf16.toml": "seed = 1".encode("utf-16"),
    "page.npz": "<html>Not found</html>",
    "ragged.csv": "a,b,label\n" + "1,2,0\n2,1,1\n" * 4 + "3,1\n",
    "words.csv": "a,b,label\n" + "1,2,0\n2,1,1\n" * 4 + "x,1,0\n",
    "one.csv": "a,b,label\n" + "1,2,0\n" * 9,
    "cut.lib": TOY[:900],
    "cut.lib.gz": gzip.compress(TOY.encode())[:300],
    "page.lib": "<html>Not found</html>",
    "gates.lib": TOY.replace("ff (", "other ("),
    "prices.toml": 'name = "x"\nsource = "y"',
    "other.v": "module other; endmodule",
    "text.nir": "not HDF5",
    "text.npy": "1 2 3",
    "empty.py": "",
    "crash.py": "1 / 0",
}
CASES = """
run positcI | Did you mean 'positcl'
run file | is empty
run quotes.toml | straight quotes
run typo.toml | Did you mean 'network'
run utf16.toml | Save it as UTF-8
run --set hidden | section.key=value
run --set network.hidden=-3 | nearest valid value is 1
run --set network.hidden=many | should be a valid integer
run --set network.hidden=99999999 | nearest valid value is 65536
run --set network.hidden=4 | without a neuron
run --set name=3;rm | The nearest is 'chip_3_rm'
run --set formats.weight=posit99e9 | formats.weight
run --set formats.compute=posit8e1 | must be fixed point
run --set rule.kind=hebb | Your own needs --plugin
run --set hardware.lanes=0 | nearest valid value is 1
run --set hardware.top_k=heap | Did you mean
run --set energy.technology=ihp | Did you mean 'ihp-130nm'
run --set energy.memory=cacti | Did you mean 'cacti-
run --plugin missing.py | No such file
run --plugin empty.py | registers no learner
run --plugin crash.py | ZeroDivisionError
train --set data.source=mnsit | Did you mean 'mnist'
train --set data.source=page.npz | HTML page
train --set data.source=ragged.csv | line 10 has 2 cells
train --set data.source=words.csv | 'x' is not a number
train --set data.source=one.csv | 1 different labels
train -o file/run | Not a directory
train -o run --set seed=5 | finished run of another design
train two-layer | Give a NIR file
verilog --block cor | Did you mean 'core'
verilog --set rule.kind=lda | has no RTL
verilog positcl --set formats.weight=float32 | no hardware
verilog -o run | finished run of another design
sim --rtl missing.v | missing.v: No such file
sim --rtl other.v | has no module selective_core
sim --block core --simulator vcs | Choose from compiled
formal --set rule.kind=flymodel | has no RTL
fpga --board ulx3s | Did you mean 'ulx3s-85f'
fpga --set network.hidden=1000 | RAM blocks
fpga --clock-mhz 400 | 50 or 40 or 25 MHz
energy nowhere | holds no trained run
energy damaged | train.json is damaged
energy future | Upgrade Spikewright
energy run --check | Give a Liberty file
energy run --technology missing.lib | No such file
energy run --technology cut.lib | cut.lib: it
energy run --technology cut.lib.gz | cut short
energy run --technology page.lib | not valid Liberty
energy run --technology gates.lib | has no flip-flops
energy run --technology prices.toml | logic is missing
energy run --technology damaged | holds no .lib file
report run nowhere | holds no trained run
predict run missing.csv | No such file
predict run file | Give .npy, .npz or CSV
predict run text.npy | cannot be read
predict run objects.npy | cannot be read
predict run narrow.npy | is not samples × (28, 28)
predict run nan.npy | NaN
predict run nan.npy -o nan.npy | cannot take the labels
predict run blank.npy --on nowhere | Cannot open 'nowhere'
predict cut blank.npy | checkpoint.safetensors is damaged
sweep | needs values to try
sweep --vary network.hidden | write key=values
sweep --vary network.hiden=20,30 | Did you mean 'hidden'
sweep --vary seed=1,2 | use --seeds
sweep --vary network.hidden=1:99999999 | over 10,000 values
sweep --vary network.hidden=1:200 --vary network.steps=1:200 | 40,000 points
sweep --vary network.hidden=20 --min-accuracy 95 | write 0.95
sweep --vary network.hidden=20 --seeds 0 | 1 to 100 seeds
sweep --vary network.hidden=20 --board zynq | Did you mean
import missing.nir | is not a file
import text.nir | cannot be read as NIR
export run | top-K mask
init -o file | file exists
technology cacti-65nm -o x.toml | a table already
reproduce sasnn | Did you mean 'sa-snn'
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mes fichiers é")
    for name, content in FILES.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    np.save(folder / "objects.npy", np.array([{}]))
    for name, array in (("narrow", np.ones((2, 5))), ("blank", np.zeros((1, 784)))):
        np.save(folder / name, array)
    np.save(folder / "nan.npy", np.full((1, 784), np.nan))
    flow = Flow(load_design(None, ["network.hidden=12", "data.train_per_task=9"]), folder / "run")
    flow.train()
    flow.verilog(["match"])
    for name, file, content in (
        ("damaged", "train.json", '{"format_version": 1}'),
        ("future", "train.json", '{"format_version": 99}'),
        ("cut", "checkpoint.safetensors", "x"),
    ):
        shutil.copytree(folder / "run", folder / name)
        (folder / name / file).write_text(content)
    return folder


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_a_mistake_is_named(case, folder, monkeypatch, capsys):
    arguments, message = case.split(" | ")
    if "NIR" in message or arguments.startswith(("import", "export")):
        pytest.importorskip("nir", reason="needs the extra 'nir'")
    before = {path: path.read_bytes() for path in (folder / "run").iterdir()}
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["spikewright", *arguments.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == 2
    assert message in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in (folder / "run").iterdir()}
