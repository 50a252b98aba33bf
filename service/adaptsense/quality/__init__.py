"""Whether readings, lab results and predictions can be believed. The same for every strategy.

`survey` fits a `reference` model of the tags, whose limits come from `calibration`. The `stream` carries the
`detectors` from row to row, `effects` measures what their faults do to a prediction, and `quality` judges
that. `evidence` weighs each new label, and `lab` checks the lab's results.
docs/quality.md has the method.
"""
