import pytest

from spikewright import InputError
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.keys import Data

FEATURES = [[1.5, 20], [0.25, 31], [3, 42], [4.5, 53]]
CLEAN = "a,b,label\n1.5,20,7\n0.25,31,9\n3,42,7\n4.5,53,9\n"
BODY = CLEAN.partition("\n")[2]


def read(folder, text, **keys):
    (folder / "data.csv").write_bytes(text.encode())
    return load_dataset(Data(source=str(folder / "data.csv"), **keys)).train


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        BODY,
        "\ufeff" + CLEAN.replace("\n", "\r\n").upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", " "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "My flowers, 2024,,\n\n" + CLEAN,
        "My flowers\n" + BODY,
        "0,1,2\n" + BODY,
        CLEAN.replace("label", "label\ncm,cm,-"),
        CLEAN.replace("label", "label\n-,-,-"),
        "# a b label\n" + BODY.replace(",", "  "),
        "```csv\n" + CLEAN + "```",
        ",a,b,Class\n" + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split())),
        '"Label","a","b"\n"7.0","1,5",20\n9,"0,25",31\n7,3,42\n9,"4,5",53',
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    split = read(tmp_path, text)
    assert split.features.tolist() == FEATURES
    assert split.labels.tolist() == [7, 9, 7, 9]


def test_names_as_labels(tmp_path):
    split = read(tmp_path, "kind,a,b\ncat,1,2\nCat ,3,4\ncat,5,6\nA,7,8\na,9,0")
    assert split.labels.tolist() == ["cat", "cat", "cat", "A", "a"]


@pytest.mark.parametrize("column", ["B", 2])
def test_the_label_column_can_be_chosen(tmp_path, column):
    assert read(tmp_path, CLEAN, label_column=column).labels.tolist() == [20, 31, 42, 53]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("<html>Not found</html>", "HTML page"),
        (CLEAN.replace("31", "n/a"), r"line 3, column 2 \('b'\): 'n/a'"),
        (CLEAN.replace("31", "NaN"), "line 3, column 2"),
        (CLEAN.replace("20", ""), "line 2, column 2"),
        (CLEAN.replace("42,7", "42"), "line 4 has 2 cells"),
        (CLEAN.replace("42,7", "42,7,1"), "line 4 has 4 cells"),
        (CLEAN.replace("42,7", "42,"), "line 4 has no label"),
        (CLEAN.replace("31", '"1,234"'), "thousands separator"),
        ("a;b;label\n1,5;1.200;7\n2;3;9", "a point in line 2 could be a thousands"),
        ("0,5,1\n1,6,0\n0,7,1\n1,8,0", "cannot tell which column"),
        (CLEAN.replace("a,b", "class,b"), "'label' or 'class'"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_folder_of_two_files(tmp_path):
    (tmp_path / "Train.csv").write_text(CLEAN)
    (tmp_path / "test.csv").write_text("label,b,a\n9,20,1.5")
    assert load_dataset(Data(source=str(tmp_path))).test.features.tolist() == FEATURES[:1]
    (tmp_path / "test.csv").write_text("a,b\n1,2")  # Kaggle's has no labels
    assert load_dataset(Data(source=str(tmp_path))).test is None
