"""A strategy for adaptsense: a linear model that wild lab results hardly move."""

from sklearn.linear_model import HuberRegressor

from adaptsense.plugins import from_estimator

strategy = from_estimator(HuberRegressor(max_iter=500))
