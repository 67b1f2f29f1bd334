"""idnt: Algorithm 1."""
