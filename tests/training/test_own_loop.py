import re
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

import idnt_jax as idnt
from idnt_jax.training.loop import Trainer
from tests.training.test_loop import linear_stage

KEY = jax.random.key(0)


def start(params, optimizer, **more):
    return idnt.TrainState.create(apply_fn=None, params=params, tx=optimizer, **more)


def test_the_manuals_loop_has_30_lines_and_learns():
    page = (Path(__file__).parents[2] / "docs/writing-a-method.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", page.split("## A loop of your own")[1], re.S)
    assert len(code.splitlines()) <= 30
    assert "idnt_jax." not in code
    exec(code, names := {})
    data, crowd = names["data"], names["crowd"]
    assert np.mean(crowd.label == data.train_truth) < 0.7
    assert np.mean(names["predicted"] == data.test_truth) > 0.85


def test_it_is_the_step_that_the_library_takes():
    optimizer = optax.adam(optax.linear_schedule(0.1, 0.0, 4))
    (found,) = Trainer().run(linear_stage(optimizer=optimizer, epochs=3, batch_size=100))

    def loss(variables, batch, key):
        return batch @ variables["params"]

    state = start(np.zeros(100, np.float32), optimizer)
    for _ in range(3):
        state, _ = idnt.train_step(state, loss, np.eye(100), KEY)
    np.testing.assert_allclose(state.params, -(0.1 + 0.075 + 0.05), rtol=1e-4)
    np.testing.assert_allclose(found["params"]["weights"], state.params, rtol=1e-6)


def test_statistics_are_kept_and_each_step_has_its_own_key():
    net, x = nn.BatchNorm(False, momentum=0.5, axis_name="batch"), np.float32([[2], [6]])

    def loss(variables, batch, key):
        _, updates = net.apply(variables, batch, mutable="batch_stats")
        return jax.random.uniform(key, (len(batch),)), updates["batch_stats"]

    state = start(optimizer=optax.sgd(0.1), **net.init(KEY, x))
    state, first = idnt.train_step(state, loss, x, KEY)
    state, second = idnt.train_step(state, loss, x, KEY)
    assert state.batch_stats["mean"].tolist() == [3]
    assert first != second
    assert (state.step, state.loss_sum) == (2, first + second)


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((np.ones(3), np.ones(4)), r"shapes are \[\(3,\), \(4,\)\]"),
        (np.ones(0), "a row for every item"),
        (1.0, "a row for every item"),
        (np.ones(3), r"shape \(\) for 3 items"),
    ],
)
def test_a_wrong_batch_or_loss_is_refused(batch, message):
    with pytest.raises(idnt.InputError, match=message):
        idnt.train_step(start({}, optax.sgd(0.1)), lambda _, x, key: x.mean(), batch, KEY)
