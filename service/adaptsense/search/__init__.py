"""SMAC's method over a space, a cost, a history and a budget. It knows nothing of WEKA, or of pipelines."""
