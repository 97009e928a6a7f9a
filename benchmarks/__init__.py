"""Measure the reducer, and its peers, on the samples. See docs/benchmarks.md."""
