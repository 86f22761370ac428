"""The largest input that is read. Each limit is well above real use."""

from mlflow_bym2.errors import InputError

ROWS = 500_000_000
ROWS_IN_MEMORY = 50_000_000
COLUMNS = 2_000
FILE_BYTES = 100 * 2**30
WORKBOOK_BYTES = 2**30
WORKBOOK_CELLS = 50_000_000
LINE_CHARACTERS = 1_000_000
ID_CHARACTERS = 200
TEXT_CHARACTERS = 2_000
BOOK_CELLS = 20_000_000
PERIOD_SPELLINGS = 100_000
FACTOR_SPELLINGS = 10_000_000


def hold(found: int, limit: int, name: str, unit: str, cure: str) -> None:
    if found > limit:
        raise InputError(f"{name} is over the limit of {limit:,} {unit}. {cure}")
