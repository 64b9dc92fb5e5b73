"""Where inputs are kept, and which format each is in."""
