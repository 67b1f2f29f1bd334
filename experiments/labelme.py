"""LabelMe with its own annotators. --data-dir may also be a folder of tables."""

import sys

from idnt_jax.reproduction.script import main

if __name__ == "__main__":
    sys.exit(main("labelme", simulated=False, description=__doc__))
