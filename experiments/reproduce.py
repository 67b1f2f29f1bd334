"""The paper's tables and figures, from one resumable command."""

import sys

from idnt_jax.reproduction.paper.command import main

if __name__ == "__main__":
    sys.exit(main())
