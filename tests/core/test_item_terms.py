import jax
import numpy as np
import pytest
from scipy.special import softmax

import idnt_jax as idnt
from idnt_jax.core import item_terms
from idnt_jax.core.annotators import Annotators, tables_of

R, K, Q, P, G = 3, 4, 5, 2, 3


def tau(params, x, group=-1):
    params = jax.tree.map(jax.numpy.asarray, params)
    sources = item_terms.sources_of(params, x, np.int32(group))
    rows = jax.vmap(item_terms.log_rows, (None, None, 0, None))
    return np.exp(rows(params, sources, np.arange(R), np.arange(K)))


def random_terms(random, names, width):
    def shape(name):
        return [n if has else 1 for n, has in zip((R, K, K), item_terms.AXES[name], strict=True)]

    return {name: random.normal(size=(*shape(name), width)) / 2 for name in names}


def layers(random, *names):
    return {n: {"kernel": random.normal(size=(Q, P)), "bias": random.normal(size=P)} for n in names}


@pytest.mark.parametrize("group", [1, -1])
def test_every_term_against_brute_force(group):
    random, pulls = np.random.default_rng(0), ("ease", "skill", "annotator", "class", "pair")
    x, psi = random.normal(size=Q), layers(random, "value", "gate")
    params = {
        "matrices": random.normal(size=(R, K, K)),
        "psi": psi,
        "units": random_terms(random, pulls, P),
        "groups": random_terms(random, pulls, G),
        "inputs": random_terms(random, item_terms.LURES, Q - 1),
    }
    units = np.prod([np.tanh(x @ own["kernel"] + own["bias"]) for own in psi.values()], 0)
    logits = params["matrices"].copy()
    for source, vector in {"units": units, "groups": np.arange(G) == group}.items():
        for name, term in params[source].items():
            logits += term @ vector * (np.eye(K) if name in ("ease", "skill") else 1)
    before = softmax(logits, -1)
    lures = sum(params["inputs"].values()) @ (item_terms.LURE_GAIN * x[:-1])
    right, wrong = before * np.eye(K), before * np.exp(lures) * (1 - np.eye(K))
    expected = right + (1 - right.sum(2, keepdims=True)) * wrong / wrong.sum(2, keepdims=True)
    np.testing.assert_allclose(tau(params, x, group), expected, atol=1e-5)


def test_it_contains_equation_3():
    random = np.random.default_rng(1)
    x, psi = random.normal(size=Q), layers(random, "psi1", "psi2")
    a, b = random.normal(size=(R, K, P)), random.normal(size=(K, K, P))
    terms = {"psi1": {"annotator": a[:, None]}, "psi2": {"class": b[None]}}
    outputs = (np.maximum(x @ own["kernel"] + own["bias"], 0) for own in psi.values())
    found = tau(terms | {"psi": psi, "matrices": np.zeros((R, K, K))}, x)
    np.testing.assert_allclose(found, idnt.transition_probs(a, b, *outputs), atol=1e-5)


def test_factored_matrices_act_as_their_tables():
    random = np.random.default_rng(2)
    factored = Annotators(*(random.normal(size=(n, K)) for n in (R, R, K, R)))
    x, terms = random.normal(size=Q), {"inputs": random_terms(random, ["lure"], Q)}
    whole = tau(terms | {"matrices": tables_of(factored, np.arange(R))}, x)
    np.testing.assert_allclose(tau(terms | {"matrices": factored}, x), whole, atol=1e-6)
