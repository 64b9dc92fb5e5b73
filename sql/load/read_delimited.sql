-- Every setting is spelled out and every column is text: the sniffer would change ids and drop rows.
read_csv(
    {path},
    auto_detect = false, header = false, skip = {skip}, columns = {{{columns}}},
    delim = {separator}, quote = {quote}, escape = {escape}, comment = '', new_line = '\n',
    compression = 'none', hive_partitioning = false, max_line_size = {max_line_size},
    {on_error}
)
