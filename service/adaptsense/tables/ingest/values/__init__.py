"""Cells to numbers, times, ids and quality."""
