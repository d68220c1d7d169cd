"""Files in the current folder, and the command line in this process."""

import io
import json
from contextlib import redirect_stdout

import pandas as pd

from fastreg.cli import main


def written(table, path="data.csv"):
    getattr(pd.DataFrame(table), f"to_{path.split('.')[1]}")(path, index=False)
    return path


def command(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert main(arguments) == 0
    return json.loads(printed.getvalue()) if "--json" in arguments else printed.getvalue()
