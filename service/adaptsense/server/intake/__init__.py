"""What arrives: rows are stored and answered, and lab results become batches."""
