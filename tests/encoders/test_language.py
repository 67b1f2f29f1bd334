import pytest

from idnt_jax.encoders.language import are_english

ENGLISH = ["The parcel came on time, and nothing in it was broken at all.", "Not for me", "Great!"]
THAI, SPANISH = "อาหารอร่อยมาก", "El paquete llegó a tiempo y no había nada roto en la caja."


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (ENGLISH * 10, True),
        ([THAI] * 30, False),
        ([SPANISH] * 30, False),
        ([*ENGLISH * 10, THAI], False),
        ([*ENGLISH * 10, SPANISH, SPANISH], False),
        (["cat", "dog"], False),
    ],
)
def test_only_plainly_english_texts_get_the_english_encoder(texts, expected):
    assert are_english(texts) is expected
