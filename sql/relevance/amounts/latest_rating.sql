-- The latest rating, and the higher at equal times.
arg_max(value, (time, value))
