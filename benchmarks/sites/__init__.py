"""Plants with grades, analysers, uncertain sample times and lots, beside an engineer's own models."""
