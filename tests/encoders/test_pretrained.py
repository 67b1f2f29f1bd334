"""The published models against numbers from transformers (see compare_with_transformers.py)."""

import numpy as np
import pytest

from idnt_jax.encoders.encoder import encode_images, encode_texts, image_encoder, text_encoder
from idnt_jax.run.items import ItemSource
from tests.encoders.reference_inputs import TEXTS, pattern

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore:.*cannot read some of these scripts")
def test_minilm_matches_its_reference():
    expected = [
        [-0.02233, 0.05672, 0.03819],
        [-0.11884, 0.00733, -0.05063],
        [0.04637, -0.06927, 0.02444],
        [-0.02142, -0.04295, -0.05954],
    ]
    np.testing.assert_allclose(encode_texts(text_encoder(), TEXTS)[:, ::128], expected, atol=2e-5)


def test_a_new_run_tells_thai_texts_apart():
    texts = ["อาหารอร่อยมาก", "รถไฟมาสาย", "The food is delicious", "The train is late"]
    source = ItemSource(texts=texts)
    features = source.encoded(source.read()[1], progress=False).values
    assert (features[:2] @ features[2:].T).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        (112, [-1.02385, 2.45205, 3.31623, -0.84113, 2.22693, 2.54304]),
        (168, [-2.13936, 1.84488, 1.68462, -2.07704, 1.61389, 1.43164]),
    ],
)
def test_dinov2_matches_its_reference(size, expected):
    features = encode_images(image_encoder(image_size=size), pattern(size))
    np.testing.assert_allclose(features[0, ::128], expected, atol=2e-4)
