"""Any image-classification set that tensorflow-datasets has prepared, with simulated annotators."""

import sys

from idnt_jax.reproduction.script import main

if __name__ == "__main__":
    sys.exit(main(None, simulated=True, description=__doc__))
