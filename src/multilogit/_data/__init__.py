"""Rows of data, and sums over them. Only this package knows how `X` is stored."""
