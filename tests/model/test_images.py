"""Folders of images, as people save them."""

import numpy as np
import pytest
from PIL import Image

from spikewright import Flow, InputError, load_design, predict
from spikewright.model.data.sources import load_dataset

PICTURE = (np.arange(6 * 9).reshape(6, 9) * 4).astype(np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)


def read(folder):
    return load_dataset(load_design(None, {"data.source": folder}).data)


def test_every_way_to_save_a_picture_gives_its_pixels(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    ink = np.dstack([np.zeros_like(PICTURE), 255 - PICTURE])
    save(tmp_path / "a/plain.png", PICTURE)
    save(tmp_path / "a/SHOUTED.BMP", PICTURE)
    save(tmp_path / "a/ink on nothing.png", ink)
    save(tmp_path / "b/sideways.png", np.rot90(PICTURE), exif=exif)
    save(tmp_path / "b/portable.pgm", PICTURE)
    (tmp_path / "b/._plain.png").write_bytes(b"a resource fork")
    (tmp_path / "b/Thumbs.db").write_bytes(b"")
    dataset = read(tmp_path)
    assert dataset.train.labels.tolist() == list("aaabb")
    assert abs(dataset.train.features.astype(int) - PICTURE).max() <= 1
    assert dataset.notes == ["The images are grey, 6 × 9 pixels."]


def test_files_that_are_passed_over_are_counted(tmp_path):
    save(tmp_path / "a/one.png", PICTURE)
    save(tmp_path / "b/two.png", PICTURE)
    save(tmp_path / "b/later/three.png", PICTURE)
    (tmp_path / "a/phone.heic").write_bytes(b"")
    assert read(tmp_path).notes[-1].endswith("known format: 2, such as a/phone.heic.")


def test_other_sizes_and_colours_are_brought_to_one(tmp_path):
    save(tmp_path / "Train/0/a.png", PICTURE)
    save(tmp_path / "Train/1/b.png", np.dstack([PICTURE, PICTURE // 2, PICTURE // 4]))
    save(tmp_path / "Test/1/wide.png", np.pad(PICTURE.repeat(2, 0).repeat(2, 1), ((0, 0), (4, 4))))
    dataset = read(tmp_path)
    assert dataset.train.features.shape == (2, 6, 9, 3)
    assert dataset.test.labels.tolist() == [1]
    assert abs(dataset.test.features[0, 1:-1, 1:-1, 2].astype(int) - PICTURE[1:-1, 1:-1]).max() <= 1
    assert dataset.notes[1].startswith("1 of them had another size")


def test_sixteen_bits_are_kept_and_not_mixed_with_eight(tmp_path):
    deep = PICTURE.astype(np.uint16) * 200
    save(tmp_path / "a/deep.png", deep)
    save(tmp_path / "b/deep.tif", deep)
    assert (read(tmp_path).train.features == deep).all()
    save(tmp_path / "b/shallow.png", PICTURE)
    with pytest.raises(InputError, match=r"shallow\.png has not"):
        read(tmp_path)


@pytest.mark.parametrize("length", [0, 20, 50])
def test_a_damaged_image_is_named(length, tmp_path):
    path = tmp_path / "a/cut.png"
    save(path, PICTURE)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"cut\.png cannot be read"):
        read(tmp_path)


def test_a_network_learns_from_folders_and_classifies_files(tmp_path):
    generator = np.random.default_rng(0)

    def stripes(name, side):
        rows, columns = np.indices((side, side)) * 8 // side % 2
        pattern = rows if name == "across" else columns
        return (150 * pattern + generator.integers(99, size=(side, side))).astype(np.uint8)

    for number in range(12):
        for name in ("across", "down"):
            save(tmp_path / f"photos/{name}/{number}.jpg", stripes(name, 24))
    design = load_design(None, {"data.source": tmp_path / "photos", "front_end.kind": "edges"})
    Flow(design, tmp_path / "run").train()
    save(tmp_path / "new/a.png", np.dstack([stripes("down", 80)] * 3))
    save(tmp_path / "new/more/b.png", stripes("across", 16))
    assert predict(tmp_path / "run", tmp_path / "new").tolist() == ["down", "across"]
    assert predict(tmp_path / "run", tmp_path / "new/more/b.png").tolist() == ["across"]
    with pytest.raises(InputError, match="holds no images"):
        predict(tmp_path / "run", tmp_path / "run")
