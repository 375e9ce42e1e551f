"""New samples are read as the training data was, and `.npz` files are checked before loading."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pandas
import pytest

from spikewright import InputError
from spikewright.model.data.dataset import Columns
from spikewright.model.data.samples import read_samples
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.keys import Data

SAMPLES = [[1.5, 20], [2.5, 7]]
NAMED = Columns(("Heat", "flow_rate"), "state", 3, ("time",), (0,), 4)
UNNAMED = Columns((), "", 3, ("",), (0,), 4)


@pytest.fixture
def read(tmp_path):
    def read(text, columns=NAMED, count=2):
        (tmp_path / "new.csv").write_text(text)
        return read_samples(tmp_path / "new.csv", (count,), columns).tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Heat,flow_rate\n1.5,20\n\n2.5,7\n,\n",
        "Heat,flow_rate\n-,l/s\n1.5,20\n2.5,7",
        "My log,\n,\n1.5,20\n2.5,7",
        "Flow Rate;state;HEAT;spare\n20;?;1,5;x\n7;;2,5;3",
        "time,Heat,flow_rate,state\n9:00,1.5,20,on\n9:01,2.5,7,off",
    ],
)
def test_columns_are_matched_by_name(read, text):
    assert read(text) == SAMPLES


@pytest.mark.parametrize("columns", [NAMED, UNNAMED])
@pytest.mark.parametrize("row", ["{},{}", "{},{},on", "9:00,{},{}", "4,{},{},1", "{},{},"])
def test_without_a_header_the_label_and_dropped_columns_are_optional(read, columns, row):
    assert read("\n".join(row.format(*sample) for sample in SAMPLES), columns) == SAMPLES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Heat,state\n1.5,0\n2.5,1", "lacks the column 'flow_rate'"),
        ("Heat,flow_rate\n1.5,20\n,\n2.5,7", "line 3 has no values"),
        ("Heat,flow_rate\n,\n1.5,20\n2.5,7", "line 2 has no values"),
        ("Heat,flow_rate\nNA,NA\n1.5,20\n2.5,7", "line 2, column 1"),
        ("Heat,flow_rate\nerr,err\n1.5,20\n2.5,7", "line 2, column 1"),
        ("Heat,flow_rate\n1.5 m/s,5%\n1.5,20\n2.5,7", "line 2, column 1"),
        ("Heat,Heat,flow_rate\n1,2,3", "more than one column is called 'Heat'"),
        ("1,2,3,4,5,6", "has 6 columns"),
        ("4,1.5,20\n5,2.5,7", "one column more"),
    ],
)
def test_no_row_or_column_is_guessed(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_one_column(read):
    columns = Columns(("air speed",), "label", 1, width=2)
    for text in ("air speed\n1.5\n2\n", "1.5\n2", "air speed\n1,5\n2,0\n"):
        assert read(text, columns, 1) == [[1.5], [2]]
    with pytest.raises(InputError, match="line 3 has no values"):
        read("air speed\n1.5\n\n2\n", columns, 1)
    assert read_samples([1.5, 2], (1,), columns).tolist() == [[1.5], [2]]


def test_names_that_are_numbers(read):
    columns = Columns(("450", "550"), "label", 2, width=3)
    assert read("450,550\n1.5,20\n2.5,7", columns) == SAMPLES
    assert read("550,450\n20,1.5\n7,2.5", columns) == SAMPLES


def test_runs_that_stored_only_names_in_lower_case(read):
    columns = Columns(names=["heat", "flow"])
    assert read("Flow,Heat\n20,1.5\n7,2.5", columns) == SAMPLES
    assert read("1.5,20,on\n2.5,7,off", columns) == SAMPLES


def test_data_frames_and_lists():
    frame = pandas.DataFrame({"state": ["on", "off"], "flow_rate": [20, 7], "heat": [1.5, 2.5]})
    for samples in (frame, frame.to_dict("list"), pandas.DataFrame(SAMPLES), SAMPLES):
        assert read_samples(samples, (2,), NAMED).tolist() == SAMPLES
    assert read_samples(frame.iloc[0], (2,), NAMED).tolist() == SAMPLES[:1]
    for samples, message in (
        (frame.drop(columns="heat"), "lacks the column 'Heat'"),
        (frame.assign(heat=["a", "b"]), "no number"),
        ([[1, 2], [3]], "different lengths"),
        ([[1, None]], "sample 0 holds NaN"),
        (np.zeros((0, 2)), "one row for each sample"),
    ):
        with pytest.raises(InputError, match=message):
            read_samples(samples, (2,), NAMED)


def load_npz(folder, **arrays):
    np.savez(folder / "a.npz", **{"x": SAMPLES, "y": [0, 1]} | arrays)
    return load_dataset(Data(source=str(folder / "a.npz")))


def test_an_npz_may_name_its_columns(tmp_path):
    names = ("flow_rate", "Heat")
    assert load_npz(tmp_path, feature_names=names).columns.names == names
    assert read_samples(tmp_path / "a.npz", (2,), NAMED).tolist() == [[20, 1.5], [7, 2.5]]
    with pytest.raises(InputError, match="one name for each column"):
        load_npz(tmp_path, feature_names=["a"])


def test_unknown_arrays_and_missing_labels_are_named(tmp_path):
    assert load_npz(tmp_path, classes=["a", "b"]).notes == ["Did not use classes of a.npz."]
    with pytest.raises(InputError, match="unknown arrays val_x, val_y"):
        load_npz(tmp_path, val_x=SAMPLES, val_y=[0, 1])
    with pytest.raises(InputError, match="sample 1: the label 'nan'"):
        load_npz(tmp_path, y=["on", "nan"])


@pytest.mark.parametrize(("rows", "message"), [(1 << 32, "the limit is"), (1 << 30, "truncated")])
def test_sizes_are_checked_from_headers(tmp_path, rows, message):
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (rows, 2)}
    np.lib.format.write_array_header_1_0(header, fields)
    (tmp_path / "a.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(InputError, match=message):
        load_dataset(Data(source=str(tmp_path / "a.npz")))
    with pytest.raises(InputError, match=message):
        read_samples(tmp_path / "a.npy", (2,), None)


def test_only_a_table_imports_the_parser():
    code = "import sys, spikewright.steps.predict; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
