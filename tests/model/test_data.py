import gzip
import hashlib
import http.server
import threading
from functools import partial

import numpy as np
import pytest

from spikewright import InputError, load_design
from spikewright.model.data import catalogue
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.keys import KNOWN_NAMES, Data
from spikewright.model.training.scenario import build_scenario

NAMES = [f"{s}-{k}-ubyte.gz" for s in ("train", "t10k") for k in ("images-idx3", "labels-idx1")]


def idx_bytes(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + np.array(array.shape, ">u4").tobytes()
        + array.astype("u1").tobytes()
    )


@pytest.fixture
def idx_folder(tmp_path, blobs):
    (folder := tmp_path / "idx").mkdir()
    for name, array in zip(NAMES, blobs.values(), strict=True):
        (folder / name).write_bytes(gzip.compress(idx_bytes(array)))
    return folder


def load(path):
    return load_dataset(Data(source=str(path)))


def test_idx_reads_back(idx_folder, blobs):
    dataset = load(idx_folder)
    assert (dataset.train.features == blobs["x_train"]).all()
    assert (dataset.test.labels == blobs["y_test"]).all()


DAMAGE = [
    (lambda content: b"<!DOCTYPE html><title>403</title>", "HTML page"),
    (lambda content: content[:-30], "truncated"),
]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        *DAMAGE,
        (lambda content: gzip.compress(gzip.decompress(content)[:-1]), "truncated"),
        (lambda content: gzip.compress(bytes([0, 0, 8, 2]) + b"\xff" * 8), "the limit is"),
    ],
)
def test_a_damaged_idx_file_is_named(idx_folder, damage, message):
    (idx_folder / NAMES[0]).write_bytes(damage((idx_folder / NAMES[0]).read_bytes()))
    with pytest.raises(InputError, match=f"{NAMES[0]}.*{message}"):
        load(idx_folder)


@pytest.fixture
def mirror(idx_folder, tmp_path, monkeypatch):
    """Serves the folder on this machine, in place of MNIST's mirror."""
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=idx_folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sums = [
            hashlib.md5(gzip.decompress((idx_folder / n).read_bytes())).hexdigest() for n in NAMES
        ]
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(catalogue.DOWNLOADS, "mnist", catalogue.Download(url, sums))
        monkeypatch.setenv("SPIKEWRIGHT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("SPIKEWRIGHT_DATA", raising=False)
        yield idx_folder
        server.shutdown()


def test_a_download_is_cached(mirror):
    assert len(load("mnist").train) == 120
    (mirror / NAMES[0]).unlink()
    assert len(load("mnist").train) == 120


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08", gzip.compress(b"other", mtime=0)])
def test_a_damaged_file_in_the_cache_is_downloaded_again(mirror, tmp_path, content):
    load("mnist")
    (tmp_path / "cache/data/mnist" / NAMES[0]).write_bytes(content)
    assert len(load("mnist").train) == 120


@pytest.mark.parametrize(
    ("damage", "message"), [*DAMAGE, (lambda _: gzip.compress(b"x"), "checksum")]
)
def test_a_bad_download_is_named_and_never_cached(mirror, tmp_path, damage, message):
    (mirror / NAMES[0]).write_bytes(damage((mirror / NAMES[0]).read_bytes()))
    with pytest.raises(InputError, match=message):
        load("mnist")
    assert not list(tmp_path.glob("cache/data/**/*.gz"))


def test_the_catalogue_has_every_known_name():
    assert set(KNOWN_NAMES) == {"mnist-5k", *catalogue.DOWNLOADS, *catalogue.SUPPLIED}


@pytest.mark.parametrize("name", catalogue.DOWNLOADS)
def test_the_checksums_are_those_of_the_real_files(shared_data, name):
    contents = (gzip.decompress((shared_data / name / file).read_bytes()) for file in NAMES)
    assert (
        tuple(hashlib.md5(c).hexdigest() for c in contents) == catalogue.DOWNLOADS[name].checksums
    )


def test_mnist_5k_is_balanced_and_its_splits_share_no_image():
    dataset = load("mnist-5k")
    assert np.bincount(dataset.train.labels).tolist() == [400] * 10
    assert np.bincount(dataset.test.labels).tolist() == [100] * 10
    assert not {x.tobytes() for x in dataset.train.features} & {
        x.tobytes() for x in dataset.test.features
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x_train": np.array([{}, None])}, "never unpickled"),
        ({"y_train": np.zeros(7)}, "120 samples have 7 labels"),
        ({"y_train": np.zeros(120)}, "1 different labels"),
        ({"y_train": np.linspace(0, 1, 120)}, "whole numbers or names"),
        ({"x_train": np.full((120, 24), np.nan)}, "sample 0 holds NaN"),
        ({"x_test": np.zeros((40, 5))}, "Save both alike"),
        ({"y_test": np.arange(40)}, "test label 4"),
        ({"y_test": None}, "lacks y_test"),
    ],
)
def test_a_bad_npz_is_named(design_on, blobs, change, message):
    arrays = {key: array for key, array in (blobs | change).items() if array is not None}
    with pytest.raises(InputError, match=message):
        build_scenario(design_on(arrays))


def changed(blobs, prefix, function):
    return {key: function(array) if key[0] == prefix else array for key, array in blobs.items()}


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x / 255,
        lambda x: x.astype(np.int16) * 131,
        lambda x: x.reshape(len(x), -1).astype("f4"),
    ],
)
def test_the_type_and_range_of_features_change_no_level(design_on, blobs, convert):
    plain, converted = (build_scenario(design_on(a)) for a in (blobs, changed(blobs, "x", convert)))
    assert np.abs(plain.test_samples.astype(int) - converted.test_samples).max() <= 1
    assert plain.test_samples.max() == 255


def test_signed_features_become_two_channels_without_wrapping(design_on):
    features = np.array([[-128, 64], [127, 0]] * 4, np.int8)
    scenario = build_scenario(design_on({"x": features, "y": np.arange(8) % 2}))
    assert scenario.test_samples[:, 0].tolist()[0] in ([0, 128, 255, 0], [253, 0, 0, 0])
    assert {tuple(row) for row in scenario.tasks[0].samples[:, 0]} == {
        (0, 128, 255, 0),
        (253, 0, 0, 0),
    }


def test_columns_in_unlike_units_each_get_their_own_scale(design_on):
    features = np.array([[1000, 0.1, 2], [500, 0.5, 1]] * 4)
    scenario = build_scenario(design_on({"x": features, "y": np.arange(8) % 2}))
    assert scenario.tasks[0].samples.max(axis=(0, 1)).tolist() == [255] * 3


@pytest.mark.parametrize("front_end", ["none", "columns"])
def test_ranges_come_from_all_training_features_and_nothing_else(design_on, blobs, front_end):
    def coding(**changes):
        design = design_on(blobs | changes, f"front_end.kind={front_end}")
        return build_scenario(design).codebook.coding

    louder = blobs["x_train"] * np.where(blobs["y_train"] > 1, 3.0, 1)[:, None, None]
    assert coding(x_train=louder) != coding()
    assert coding(x_test=blobs["x_test"] * 3.0, y_train=blobs["y_train"][::-1]) == coding()


def test_an_outlier_sets_no_scale(design_on, blobs):
    features = blobs["x_train"].astype(float)
    features[7] = 65535
    scenario = build_scenario(design_on(blobs | {"x_train": features}))
    assert scenario.test_samples.max() == 255


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [-3, 10, 11, 700], ["ant", "bee", "cat", "dog"]])
def test_labels_may_start_anywhere_have_gaps_or_be_names(design_on, blobs, labels):
    arrays = changed(blobs, "y", np.array(labels).__getitem__)
    scenario = build_scenario(design_on(arrays, "data.scenario=class"))
    assert (scenario.codebook.decode(scenario.test_targets) == arrays["y_test"]).all()


def test_scenarios(design_on, blobs):
    domain = build_scenario(
        design_on(blobs, "data.class_order=[3, 0, 1, 2]", "data.train_per_task=9")
    )
    assert [task.classes.tolist() for task in domain.tasks] == [[3, 0], [1, 2]]
    assert (domain.test_targets == np.array([1, 0, 1, 0])[blobs["y_test"]]).all()
    assert [len(task.targets) for task in domain.tasks] == [9, 9]
    (joint,) = build_scenario(design_on(blobs, "data.scenario=joint")).tasks
    assert set(joint.targets[:20]) == {0, 1, 2, 3}
    uneven = build_scenario(design_on(blobs, "data.scenario=class", "data.classes_per_task=3"))
    assert [set(task.targets) for task in uneven.tasks] == [{0, 1, 2}, {3}]
    with pytest.raises(InputError, match="nearest valid value is 2"):
        build_scenario(design_on(blobs, "data.classes_per_task=3"))


def test_hard_streams(design_on, blobs):
    def stream(*overrides):
        tasks = build_scenario(design_on(blobs, *overrides, preset="selective")).tasks
        return np.concatenate([task.targets for task in tasks])

    clean = stream()
    assert (stream("data.visits=3") // 2).tolist() == ([0] * 20 + [1] * 20) * 3
    blurred = stream("data.blur=0.5")
    assert sorted(blurred) == sorted(clean) and 0.1 < np.mean(blurred // 2 != clean // 2) < 0.4
    assert sorted(np.bincount(stream("data.imbalance=8"))) == [4, 8, 15, 30]
    assert (stream("data.label_noise=1") != clean).all()
    assert 0.1 < np.mean(stream("data.label_noise=0.2") != clean) < 0.3


def test_held_out_data_is_never_trained_on(design_on, blobs):
    def rows(samples):
        return {sample.tobytes() for sample in samples}

    unsplit = {"x": blobs["x_train"], "y": blobs["y_train"]}
    tested, tuned = (
        build_scenario(design_on(unsplit, f"data.evaluate_on={on}"))
        for on in ("test", "validation")
    )
    learned = rows(np.concatenate([task.samples for task in tuned.tasks]))
    assert len(learned | rows(tuned.test_samples) | rows(tested.test_samples)) == 120
    assert (len(learned), len(tuned.test_samples), len(tested.test_samples)) == (80, 20, 20)


def test_real_events_can_be_learned(shared_data):
    from spikewright.model.training.loop import train

    design = load_design("sa-snn", ["data.source=n-mnist", "rule.kind=class-means"])
    scenario = build_scenario(design)
    assert scenario.test_samples.shape == (100, 3, 2312)
    assert train(design, scenario).accuracy > 0.65
