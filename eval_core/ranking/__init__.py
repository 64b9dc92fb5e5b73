"""Every kind of model output is reduced to placements here. No I/O."""
