"""Whether readings, lab results and predictions can be believed. The same for every strategy.

`norms` learns what the plant's history makes credible, `screening` finds the readings that are not,
`effects` measures what those do to a prediction, and `quality` gives the verdict. `watching` keeps all
that up to date as labels come, and `lab` checks the lab's results.
"""
