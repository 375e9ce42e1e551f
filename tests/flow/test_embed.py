import json

import numpy as np
import pytest
from PIL import Image

from spikewright.steps.embed import centre_square, embed_images, image_preparer

PROCESSORS = {
    "Bit": {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}},
    "ConvNext": {"size": {"shortest_edge": 32}, "crop_pct": 0.8},
    "ViT": {"size": {"height": 32, "width": 32}},
}


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers", reason="needs the embed extra")


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def test_the_centre_square_of_wide_and_tall_images():
    wide = noise(4, 9)
    np.testing.assert_array_equal(centre_square(wide), wide[:, 2:6])
    tall = noise(8, 2)
    np.testing.assert_array_equal(centre_square(tall), tall[3:5])


@pytest.mark.parametrize("family", PROCESSORS)
@pytest.mark.parametrize("shape", [(50, 121), (77, 30), (3, 5), (1, 1)])
def test_images_are_prepared_as_the_processor_asks(transformers, tmp_path, family, shape):
    settings = PROCESSORS[family] | {"image_processor_type": f"{family}ImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    image = noise(*shape)
    (expected,) = processor(Image.fromarray(image))["pixel_values"]
    for side in (None, 32):
        np.testing.assert_allclose(image_preparer(processor, side)(image), expected, atol=1e-6)
    smaller = image_preparer(processor, 20)
    assert smaller(image).shape == (3, 20, 20)
    if shape != (1, 1):
        assert np.array_equal(smaller(image), smaller(centre_square(image))) == (family != "ViT")


def test_a_models_own_crop_hides_the_edges_of_a_wide_image(transformers, tmp_path):
    transformers.set_seed(0)
    model = tmp_path / "model"
    config = transformers.ViTConfig(
        hidden_size=12, num_hidden_layers=1, num_attention_heads=2, image_size=32, patch_size=8
    )
    transformers.ViTModel(config, add_pooling_layer=False).save_pretrained(model)
    settings = PROCESSORS["Bit"] | {"image_processor_type": "BitImageProcessor"}
    (model / "preprocessor_config.json").write_text(json.dumps(settings))
    (tmp_path / "images/cat").mkdir(parents=True)
    for name, painted in (("a", slice(0)), ("b", slice(44)), ("c", slice(44, 76))):
        image = noise(40, 120)
        image[:, painted] = 255
        Image.fromarray(image).save(tmp_path / f"images/cat/{name}.png")
    arrays = embed_images(tmp_path / "images", tmp_path / "out.npz", str(model), scale=30)
    plain, edge, centre = arrays["x_train"].tolist()
    assert plain == edge != centre
