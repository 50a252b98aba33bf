"""Predicting: the version that serves, the streams that it carries, and the answers that clients get."""
