"""Everything about a run that a preset can choose."""

from __future__ import annotations

from dataclasses import dataclass, field

from idnt_jax.core.priors import SpikeAndSlab
from idnt_jax.training.stage import AnyOptimizer, Optimizer

#: Ω for the labels that a run hands back, unless its calibration chooses one.
DEFAULT_THRESHOLD = 20.0


@dataclass(frozen=True)
class TransitionSettings:
    """The transition model of both methods, and Algorithm 1's anchors and threshold."""

    map_epochs: int = 12
    tuning_epochs: int = 6
    optimizer: AnyOptimizer = field(default_factory=lambda: Optimizer("adam", 0.06, 0.0, True))
    #: ψ reads the input and the warmed trunk's output. False is equation (3) as published, in
    #: which the trunk trains.
    frozen_trunk: bool = True
    width: int = 16
    anchor_threshold: float = 0.7
    #: Each class also keeps this share, the most confident, of the items predicted as it.
    anchor_share: float = 1 / 3
    prior: SpikeAndSlab = field(default_factory=SpikeAndSlab)
    #: The share of the MAP stage that passes before the spike is switched on.
    spike_delay: float = 0.3
    #: r₀ and r₁ of the threshold's schedule.
    threshold_start: float = 10.0
    threshold_end: float = 100.0
    #: Fit the prior's widths to the weights, so that it prunes. False is the prior as published.
    anneal: bool = True
    #: Prune the MAP epoch that best explains the validation anchors' answers, not the last.
    best_epoch: bool = False
    #: 0 is Algorithm 1 as published. Otherwise its form for short runs refits τ this many times.
    rounds: int = 0
    #: The ablation: one confusion matrix for each annotator, whatever the item.
    constant: bool = False


@dataclass(frozen=True)
class CrossFitting:
    """The cross-fitted recipe. Its networks have their own budget."""

    folds: int = 5
    #: Rounds with the closed-form discriminant alone, which give the networks a good start.
    discriminant_rounds: int = 1
    rounds: int = 3
    round_epochs: int = 8
    #: Closing epochs on the accepted labels of all folds: worth their time if folds are few.
    final_epochs: int = 0
    optimizer: AnyOptimizer = field(
        default_factory=lambda: Optimizer("adamw", 3e-3, 0.1, cosine=True)
    )
    #: On images it is left out of the rounds, and serves the closing epochs alone.
    mixup: bool = True
    instance_terms: bool = True
    #: The share of an item's class that EM takes from its vote, where there are no features.
    anchor: float = 0.5
    #: The switches below exist for the ablation.
    discriminant: bool = True
    even_classes: bool = True
    tempering: bool = True
    copies: bool = True
    selection: bool = True
    #: This many of the last rounds take one more epoch, so that the rounds can have any total.
    longer_rounds: int = 0


@dataclass(frozen=True)
class BaselineSettings:
    """What the comparison methods' authors set for each data set."""

    #: GeoCrowdNet's λ, the weight of the log-determinant.
    geocrowdnet_penalty: float = 0.01
    #: GeoCrowdNet (W)'s optimiser, with one rate for f and the tables. None is the shared one.
    geocrowdnet_w_optimizer: AnyOptimizer | None = None
    #: BLTM's last stage, for the classifier and the revision Δ alike.
    bltm_optimizer: AnyOptimizer = field(default_factory=lambda: Optimizer("adam", 5e-7, 1e-4))
    #: Max-MIG's ε, added to the counted confusion matrices before their log is taken.
    maxmig_floor: float = 0.01
    #: The length of the embeddings in CoNAL's gate, and whether an item's has unit length.
    conal_width: int = 20
    conal_unit_items: bool = True
    #: The share of the epochs before Co-teaching+ teaches by disagreement. None is the warm-up.
    disagreement_delay: float | None = None
    #: The schedule of MaDL and Annot-Mix, which embed items and annotators. None is the shared one.
    embedded_optimizer: AnyOptimizer | None = None
    embedded_epochs: int | None = None
    embedded_batch_size: int | None = None


@dataclass(frozen=True)
class Settings:
    """The training budget that every method shares, and the methods' own settings.

    Every field has a value here. The public class of this name holds only those that a user gave.
    """

    optimizer: AnyOptimizer = field(default_factory=Optimizer)
    epochs: int = 100
    #: How many of `epochs` a method with a warm-up spends on it.
    warm_up_epochs: int = 20
    batch_size: int = 128
    augment: bool = False
    validation_fraction: float = 0.1
    transition: TransitionSettings = field(default_factory=TransitionSettings)
    cross_fitting: CrossFitting = field(default_factory=CrossFitting)
    baselines: BaselineSettings = field(default_factory=BaselineSettings)
    #: The most pixels by which `augment` moves an image.
    shift: int = 4
    #: With `augment`, a classifier's prediction is the mean for an image and its mirror image.
    mirrored: bool = False

    @classmethod
    def for_size(cls, n_items: int) -> Settings:
        """The defaults, with fewer epochs once an epoch is many steps."""
        epochs = max(10, min(100, 2_000_000 // n_items))
        return cls(epochs=epochs, warm_up_epochs=max(epochs // 5, 3))
