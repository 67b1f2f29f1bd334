"""What real crowds are like. benchmarks/prior.py fits these numbers; docs/method.md reads them."""

from typing import NamedTuple

from idnt_jax.core.annotators import Strengths
from idnt_jax.methods.cross_fitted.discount import Discount


class Prior(NamedTuple):
    strengths: Strengths
    #: The weight of the expected class shares, in items for each class, without a classifier.
    shares: float
    #: How many items a random gold label counts as, since the others' classes are only believed.
    gold: float
    discount: Discount


PRIOR = Prior(
    Strengths(crowd=10.0, skill=5.0, confusion=40.0),
    shares=25.0,
    gold=5.0,
    discount=Discount(
        correlation=0.011,
        per_dependence=4.028,
        vote=3.69,
        prior=-0.359,
        prior_explained=1.826,
        sharpness=(-1.477, 1.416, -0.231, 0.224, -0.295, 0.205, 0.343, -0.769),
        sure=0.91,
    ),
)
