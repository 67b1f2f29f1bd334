"""Theorem 1, simulated: how near the fitted transition model comes to a known sparse one."""

from idnt_jax.reproduction.theorem1.command import main

if __name__ == "__main__":
    main()
