"""CIFAR-100 with simulated annotators."""

import sys

from idnt_jax.reproduction.script import main

if __name__ == "__main__":
    sys.exit(main("cifar100", simulated=True, description=__doc__))
