"""Files and frames become typed tables here, or are refused with the cause."""

import os

# Arrow allows any offset as a column's time zone, but polars panics on one such as +05:30 unless this is set.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
