"""Tables in and out: CSV, TSV, Excel and Parquet as people save them."""

from abm.io.tables.headers import snake_case
from abm.io.tables.table import Table, as_text, open_table, read_table
from abm.io.tables.writing import write_csv, write_workbook

__all__ = ["Table", "as_text", "open_table", "read_table", "snake_case", "write_csv", "write_workbook"]
