"""`auto` against the last lab value, River and FLAML. Run `python -m benchmarks.auto DATA_FOLDER`."""
