"""The values of an attribute, whatever their case and padding."""

import polars as pl


def one_spelling(values: pl.Series) -> pl.Series:
    """Return text, or lists of text, with each value spelled as it most often is.

    >>> one_spelling(pl.Series(["Kitchen", "kitchen ", "Kitchen", "Garden"])).to_list()
    ['Kitchen', 'Kitchen', 'Kitchen', 'Garden']
    """
    is_list = isinstance(values.dtype, pl.List)
    cell_type = values.dtype.inner if isinstance(values.dtype, pl.List) else values.dtype
    if cell_type not in (pl.String, pl.Categorical, pl.Enum):
        return values
    values = values.cast(pl.List(pl.String) if is_list else pl.String)
    cells = values.explode() if is_list else values
    spellings = cells.alias("spelling").drop_nulls().value_counts()
    commonest_first = spellings.sort("count", "spelling", descending=[True, False])
    spelling = pl.col("spelling")
    usual = spelling.first().over(spelling.str.strip_chars().str.to_lowercase())
    rare = commonest_first.with_columns(usual=usual).filter(spelling != pl.col("usual"))
    if rare.is_empty():
        return values
    if not is_list:
        return values.replace(rare["spelling"], rare["usual"])
    return values.list.eval(pl.element().replace(rare["spelling"], rare["usual"]).unique(maintain_order=True))
