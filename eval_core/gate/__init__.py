"""The gate's checks and its verdict. No I/O."""
