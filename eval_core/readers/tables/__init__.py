"""Raw rows → a typed table whose columns are named for their roles."""
