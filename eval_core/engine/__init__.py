"""A Split and models → tallies: batches, threads and memory."""
