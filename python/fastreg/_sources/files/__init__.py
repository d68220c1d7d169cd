"""CSV, Parquet and xlsx files as a source. Importing this needs pyarrow."""

from fastreg._optional import require

require("pyarrow", extra="files", purpose="Reading files")

from fastreg._sources.files.source import FileSource  # noqa: E402

__all__ = ["FileSource"]
