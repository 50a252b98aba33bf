"""Searching for pipelines: SMAC's forest proposes, and races decide. Only `forest` imports SMAC3."""
