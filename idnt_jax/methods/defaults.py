"""The settings that a run starts from, which depend on its network and its size."""

import flax.linen as nn

from idnt_jax.methods.settings import CrossFitting, Settings, TransitionSettings
from idnt_jax.nets.fast import FastNet
from idnt_jax.training.stage import Optimizer

MUON = Optimizer("muon", 0.1, weight_decay=0.0, linear=True)


def default_settings(backbone: nn.Module | None, n_items: int) -> Settings:
    return fast_settings(n_items) if isinstance(backbone, FastNet) else Settings.for_size(n_items)


def fast_settings(n_items: int) -> Settings:
    """What `FastNet` is made for: Muon, light augmentation, and about 1,400 steps."""
    epochs = max(7, min(100, 350_000 // n_items))
    return Settings(
        MUON,
        epochs,
        warm_up_epochs=epochs * 3 // 7,
        batch_size=256,
        augment=True,
        shift=2,
        mirrored=True,
        # The rate falls to 0, so a late epoch is the best, and a thousand items can confirm it.
        validation_fraction=min(1000 / n_items, 0.1),
        transition=TransitionSettings(rounds=4),
        cross_fitting=CrossFitting(
            folds=2,
            rounds=2,
            round_epochs=epochs * 2 // 7,
            final_epochs=epochs * 3 // 7,
            optimizer=MUON,
            mixup=False,
        ),
    )
