"""What `import adaptsense` offers: sensors, backtests and searches over DataFrames, with no server."""
