"""Divides rows into blocks, for formulas with many intermediate arrays."""

# The intermediate arrays of this many rows stay in the cache.
_BLOCK_ROWS = 1 << 14


def row_blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS)]
