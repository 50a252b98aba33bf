"""Lags, scaling, learners, bias updates and intervals: each once, for `auto`, the pipelines and plug-ins.

A `Panel` is some learners fitted to lagged tags. A `State` scores each learner with each of its bias updates
on new labels, and weighs those candidates. A `Forecast` is what a prediction needs of that. docs/auto.md has
the
method.
"""
