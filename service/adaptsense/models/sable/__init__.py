"""SABLE, the adaptive ensemble of local PLS experts. Equation numbers are those of Bakirov et al. (2016).

A *table* here is a matrix with one row per example: the inputs, NaN where missing, and then the target.
"""
