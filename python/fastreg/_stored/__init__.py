"""The format of docs/stored-format.md, and the files that hold it."""
