"""The simulation of Theorem 1."""
