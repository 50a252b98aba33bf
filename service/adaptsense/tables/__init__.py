"""From bytes or a DataFrame to readings and lab results (`ingest`), and a revision's `view` of them."""
