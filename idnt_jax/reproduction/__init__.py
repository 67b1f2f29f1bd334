"""Benchmark runs: presets, scoring against the truth, and the flags of the scripts."""
