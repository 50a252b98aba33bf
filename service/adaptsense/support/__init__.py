"""Small tools that know nothing of plants: packing arrays, sharing work, threads and forks."""
