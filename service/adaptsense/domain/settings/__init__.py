"""What users can set on a sensor. `--set KEY=VALUE` addresses the same fields."""
