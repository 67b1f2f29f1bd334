"""CIFAR-10 with the three human labels per image of CIFAR-10N."""

import sys

from idnt_jax.reproduction.script import main

if __name__ == "__main__":
    sys.exit(main("cifar10n", simulated=False, description=__doc__))
