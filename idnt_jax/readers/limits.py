"""The largest inputs that the readers accept. Beyond them a file is more likely a mistake."""

from idnt_jax.errors import InputError

#: Rows of one table, and annotations in all.
MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
#: Rows times columns of a table that is held in memory.
MAX_CELLS = 500_000_000
MAX_CLASSES = 5_000
MAX_QUESTIONS = 500
MAX_ANNOTATORS = 1_000_000
#: Of one file, or all the files of a zip, after decompression. A .npy file may be of any size.
MAX_FILE_BYTES = 4 * 2**30


def check_limit(count: int, limit: int, what: str, source: str, advice: str = "") -> None:
    if count > limit:
        message = f"{source} has {count:,} {what}, and the limit is {limit:,}. {advice}"
        raise InputError(message.strip())


def check_table_size(n_rows: int, n_columns: int, source: str) -> None:
    advice = "Give annotations as a long table, and features as a .npy file."
    check_limit(n_rows, MAX_ROWS, "rows", source)
    check_limit(n_columns, MAX_COLUMNS, "columns", source, advice)
    check_limit(n_rows * n_columns, MAX_CELLS, "cells", source, advice)
