"""Measurements behind the figures in docs/benchmarks. Each module is one command."""
