"""Benchmark data sets: finding, downloading and reading them."""
