import numpy as np

from idnt_jax.training.stage import Optimizer


def test_the_cosine_rises_for_a_twentieth_and_falls_to_zero():
    rates = Optimizer(learning_rate=2.0, cosine=True).rates(np.array([0, 2.5, 5, 50, 100]), 100)
    expected = [0, (1 + np.cos(np.pi / 40)) / 2, 1 + np.cos(np.pi / 20), 1, 0]
    np.testing.assert_allclose(rates, expected, atol=1e-6)


def test_the_drop_counts_the_epochs_of_earlier_stages():
    optimizer, when = Optimizer(learning_rate=1.0, drop_epoch=40), np.array([0.5, 19.9, 20.1])
    np.testing.assert_allclose(optimizer.rates(when, 60), [1, 1, 1])
    np.testing.assert_allclose(optimizer.rates(when, 60, first_epoch=20), [1, 1, 0.1])


def test_the_straight_line_spans_the_stages_of_a_run():
    rates = Optimizer(learning_rate=1.0, linear=True).rates(np.array([0, 2]), 2, 3, later_epochs=5)
    np.testing.assert_allclose(rates, [0.7, 0.5])
