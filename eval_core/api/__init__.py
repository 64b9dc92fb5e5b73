"""The Python interface. Import its names from `eval_core`."""
