"""What the table reader decides, what it asks about, and that it says so."""

import gzip
import json
from dataclasses import asdict

import numpy as np
import pytest

from spikewright import InputError
from spikewright.model.data.dataset import Columns
from spikewright.model.data.sources import load_dataset
from spikewright.model.data.tables import batches, text
from spikewright.model.design.keys import Data

ROWS = 90
ROW = np.arange(ROWS)
CODES = ROW // 30
WORDS = np.array(["walk", "run", "sit"])[CODES]
NOISE = np.random.default_rng(0).random((4, ROWS))
A, B, C = (NOISE[:3] * 9).round(2)


def as_text(columns, header=True):
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    return "\n".join([",".join(columns)] * header + lines) + "\n"


def changed(values, row, cell):
    return [cell if number == row else value for number, value in enumerate(values)]


@pytest.fixture
def read(tmp_path):
    """Reads a table, and checks that the recorded choices give the same again."""

    def read(content, name="data.csv", **keys):
        path = tmp_path / name
        if content is not None:
            content = as_text(content) if isinstance(content, dict) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        first = load_dataset(Data(source=str(path), **keys))
        again = load_dataset(Data(source=str(path), **keys | first.choices))
        assert (first.choices, first.notes) == (again.choices, again.notes)
        assert np.array_equal(first.train.features, again.train.features)
        assert np.array_equal(first.train.labels, again.train.labels)
        assert first.columns == Columns(**json.loads(json.dumps(asdict(again.columns))))
        assert str(tmp_path) not in " ".join(first.notes)
        return first

    return read


CLOCKS = {
    "row numbers": ROW + 1,
    "with gaps": ROW + ROW // 9,
    "restarting": ROW % 30,
    "shuffled": np.random.default_rng(0).permutation(ROWS),
    "newest first": 5000 - 16 * ROW,
    "seconds with jitter": (ROW * 0.02 + NOISE[3] * 0.004).round(4),
    "uneven epoch times": 1_700_000_000_000 + np.cumsum(NOISE[3] * 900).astype(int),
    "dates": [f"2024-03-{n % 28 + 1:02}" for n in ROW],
    "one day a class": [f"{n + 1}/3/2024" for n in CODES],
    "times of day": [f"12:{n // 60:02}:{n % 60:02}.5" for n in ROW],
}


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_clock_is_no_feature_and_no_label(read, clock, header):
    dataset = read(as_text({"q": CLOCKS[clock], "a": A, "b": B, "c": CODES}, header))
    assert np.array_equal(dataset.train.features, np.c_[A, B])
    assert np.array_equal(dataset.train.labels, CODES)
    assert dataset.choices["ignore_columns"] == ["q" if header else 1]
    assert any(note.startswith("Left out column 1") for note in dataset.notes)


@pytest.mark.parametrize("name", ["row", "index", "id", "time", "t", "n"])
@pytest.mark.parametrize("values", [A, (A * 9).astype(int)])
def test_a_feature_is_not_dropped_for_its_name(read, name, values):
    assert read({name: values, "b": B, "label": WORDS}).columns.names == (name, "b")


@pytest.mark.parametrize("rows", [6, 25, 90])
@pytest.mark.parametrize("values", [A, (A * 5).astype(int) + 18, (A * 900).astype(int)])
def test_a_feature_is_not_dropped_for_being_sorted(read, rows, values):
    table = {"a": np.sort(values[:rows]), "b": B[:rows], "label": ROW[:rows] % 2}
    assert read(as_text(table, header=False)).train.features.shape == (rows, 2)


def test_an_unnamed_column_that_always_rises_is_asked_about(read):
    noise = np.random.default_rng(0).exponential(size=(2, 300))
    table = as_text({"t": noise[0].cumsum(), "a": noise[1], "y": np.arange(300) // 100}, False)
    with pytest.raises(InputError, match=r"column 1 may be a time.*data\.keep_columns"):
        read(table)
    assert read(table, keep_columns=1).train.features.shape == (300, 2)
    assert read(table, ignore_columns=1).train.features.shape == (300, 1)


def test_columns_can_be_ignored_and_kept(read):
    table = {"n": ROW, "a": A, "b": B, "label": WORDS}
    assert read(table, ignore_columns="A").choices["ignore_columns"] == ["n", "a"]
    assert read(table, ignore_columns=[3], keep_columns="n").columns.names == ("n", "a")
    with pytest.raises(InputError, match=r"no column 'bb'\. Did you mean 'b'"):
        read(table, ignore_columns="bb")
    with pytest.raises(InputError, match="both have column 2"):
        read(table, ignore_columns="a", keep_columns=2)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("subjects", [np.array(["anna", "ben"])[ROW % 2], ROW % 2])
def test_two_plausible_labels_are_asked_about(read, subjects, step):
    table = dict([*{"subject": subjects, "a": A, "b": B, "activity": CODES}.items()][::step])
    with pytest.raises(InputError, match=r"'subject'.*data\.label_column"):
        read(table)
    assert np.array_equal(read(table, label_column="activity").train.labels, CODES)


def test_a_copy_of_the_label_is_no_feature(read):
    assert read({"a": A, "class_no": CODES, "label": WORDS}).columns.names == ("a",)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"{value} kg" for value in B], "line 2, column 2 .* not a number"),
        (np.array(["M", "F"])[ROW % 2], r"'M' is not a number.*data\.ignore_columns"),
        (changed([""] * ROWS, 7, 1.5), "line 2, column 2 .* empty"),
        (["", "", "", *B[3:]], "line 2, column 2 .* empty"),
    ],
)
def test_a_feature_that_cannot_be_read_is_not_just_dropped(read, column, message):
    with pytest.raises(InputError, match=message):
        read({"a": A, "b": column, "label": WORDS})


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("row", [",,,walk", "NA,NA,NA,walk", ",,1.5,walk", "x,2,3,walk", "3,walk"])
def test_a_faulty_first_row_is_no_title(read, row, header):
    body = as_text({"a": A, "b": B, "c": C, "label": WORDS}, header=False)
    with pytest.raises(InputError, match=f"line {1 + header}"):
        read("a,b,c,label\n" * header + f"{row}\n{body}")


@pytest.mark.parametrize("labels", [CODES, WORDS])
@pytest.mark.parametrize("cell", ["NA", "?", "nan", "#N/A", "None", "Total", "mean"])
def test_a_marker_is_no_class(read, labels, cell):
    with pytest.raises(InputError, match=f"line 41: the label '{cell}'".replace("?", r"\?")):
        read({"a": A, "b": B, "c": changed(labels, 39, cell)})


def test_a_class_may_be_called_none_or_average(read):
    labels = np.array(["none", "average", "none"])[CODES]
    with pytest.raises(InputError, match=r"data\.keep_labels"):
        read({"a": A, "b": labels})
    assert np.array_equal(read({"a": A, "b": labels}, keep_labels="none").train.labels, labels)


@pytest.mark.parametrize("label", ["Summe", 90])
def test_a_row_of_sums_is_named_whatever_its_label(read, label):
    table = as_text({"a": A, "b": B, "label": CODES if label == 90 else WORDS})
    with pytest.raises(InputError, match="line 92 sums up"):
        read(f"{table}{A.sum():.2f},{B.sum():.2f},{label}\n")


def test_merged_spellings_are_announced_and_can_be_kept_apart(read):
    table = {"a": A, "label": np.array(["CO", "Co", "NO"])[CODES]}
    assert any("'CO' and 'Co'" in note and "label_case" in note for note in read(table).notes)
    assert set(read(table, label_case="keep").train.labels) == {"CO", "Co", "NO"}


@pytest.mark.parametrize("names", ["450,550,650,label", "450,550,650,fluid", "0,1,2,3"])
def test_a_header_of_numbers(read, names):
    dataset = read(dict(zip(names.split(","), (A, B, C, WORDS), strict=True)))
    assert len(dataset.train) == ROWS
    assert dataset.columns.names == tuple(names.split(",")[:3])


def test_a_row_that_may_be_a_header_is_asked_about(read):
    table = {"450": A, "550": B, "650": C, "0": CODES}
    with pytest.raises(InputError, match=r"line 1 may be a header.*data\.header"):
        read(table)
    assert len(read(table, header="yes").train) == ROWS
    assert len(read(table, header="no").train) == ROWS + 1


def test_skipped_lines_are_announced(read):
    body = as_text({"a": A, "b": B, "c": WORDS}, header=False)
    dataset = read(f"Rig 4\nRate,100\n\nleft,right,move\nm/s,m/s,\n{body}")
    assert dataset.choices == {"label_column": "move", "ignore_columns": [], "header": "yes"}
    assert "Skipped lines 1 to 2 of data.csv as a title." in dataset.notes
    assert "Skipped line 5 of data.csv as units." in dataset.notes


@pytest.mark.parametrize(
    "options",
    [{}, {"delimiter": ","}, {"delimiter": "\t", "header": "My data"}, {"fmt": "%16.7e"}],
)
@pytest.mark.parametrize("columns", [3, 5400])
def test_savetxt_with_the_label_first(read, tmp_path, options, columns):
    features = np.random.default_rng(0).normal(size=(8, columns))
    np.savetxt(tmp_path / "data.txt", np.c_[ROW[:8] % 2, features], **options)
    split = read(None, "data.txt").train
    assert np.allclose(split.features, features)
    assert split.labels.tolist() == [0, 1] * 4


ARFF = """% A comment, with commas
@RELATION 'my rig'
@attribute 'flow rate' NUMERIC
@ATTRIBUTE valve {0,1}
@attribute when date "yyyy-MM-dd"
@attribute "how it ran" {'well, mostly', 'it\\'s bad'}

@DATA
1.5,0,2024-01-01,'well, mostly'
% Another
2.5, 1, 2024-01-02, 'it\\'s bad'
"""


def test_arff(read):
    dataset = read(gzip.compress(ARFF.encode()), "data.ARFF.gz")
    assert dataset.columns.names == ("flow rate", "valve")
    assert dataset.train.features.tolist() == [[1.5, 0], [2.5, 1]]
    assert dataset.train.labels.tolist() == ["well, mostly", "it's bad"]
    with pytest.raises(InputError, match=r"line 11, column 1 \('flow rate'\): '\?'"):
        read(ARFF.replace("2.5", "?"), "data.arff")


def test_the_limit_is_on_the_unpacked_size(read, monkeypatch):
    packed = gzip.compress(b"1.5,0\n2.5,1\n" * 1000)
    assert len(read(packed, "a.data.gz").train) == 2000
    with pytest.raises(InputError, match="truncated"):
        read(packed[:-9], "a.data.gz")
    monkeypatch.setattr(text, "TABLE_BYTES_LIMIT", 10_000)
    with pytest.raises(InputError, match="the limit for a table"):
        read(packed, "a.data.gz")


@pytest.mark.parametrize("size", [1, 37, 1 << 20])
def test_batches_change_no_value_and_no_line_number(read, monkeypatch, size):
    monkeypatch.setattr(batches, "BATCH_CHARACTERS", size)
    values = np.r_[ROW[:80] % 7 * 3 % 5, -300, 0.1, 1e12, B[:7]]
    table = {"a": values, "label": WORDS, "notes": changed([""] * ROWS, 5, '"two,\nlines"')}
    content = as_text(table).replace("run,\n", "run\n\n", 2)
    assert np.array_equal(read(content).train.features[:, 0], values)
    with pytest.raises(InputError, match="line 95, column 1"):
        read(content + "x,sit,\n")
    with pytest.raises(InputError, match="line 95 has 4 cells"):
        read(content + "1,sit,,2\n")
    with pytest.raises(InputError, match="line 95 opens a quote"):
        read(content + '1,sit,"oh\n2,sit,\n')


def test_train_and_test_files_are_told_by_whole_words(read, tmp_path):
    table = as_text({"a": A, "label": WORDS})
    (tmp_path / "train_latest.csv").write_text(table)
    (tmp_path / "constraints.txt").write_text("numpy")
    assert read(None, "").test is None
    (tmp_path / "rigTest.csv").write_text(table)
    with pytest.raises(InputError, match="is a copy of"):
        read(None, "")
    (tmp_path / "rigTest.csv").write_text("label,a\nWalk,2.5\n")
    dataset = read(None, "")
    assert dataset.test.labels.tolist() == ["walk"]
    assert "The test file is rigTest.csv." in dataset.notes
