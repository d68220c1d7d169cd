"""Files as a source. Importing this needs pyarrow.

`paths` finds and opens them. The readers (`delimited`, `workbook`, `typed`) yield a `Chunk` of
Arrow columns at a time, from where `layout` says that the table lies. Text then goes one way:
`cells` tells how each cell is spelled, `evidence` adds that up over all the files, `meaning`
decides what the column is, and `values` converts it. `source` joins these, and has `totals`
check the rows.
"""

from fastreg._optional import require

require("pyarrow", extra="files", purpose="Reading files")

from fastreg._sources.files.source import FileSource  # noqa: E402

__all__ = ["FileSource"]
