"""Adaptive soft sensors."""
