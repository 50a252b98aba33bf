"""Predict, then learn: the step, the ledger of labels, the strategies, and a `replay` in memory."""
