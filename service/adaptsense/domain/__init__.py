"""The product's words as frozen values: rows, labels, settings, errors, and the contract of a strategy."""
