"""Files and frames become typed tables here, or are refused with the cause."""
