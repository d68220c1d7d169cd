"""Redraw docs/images by running the pages' own code: `python docs/pictures.py`."""

import doctest
import os
import re
import shutil
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent


def run_page(name: str) -> None:
    namespace: dict[str, object] = {}
    text = (DOCS / name).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(python|pycon)\n(.*?)^```$", text, re.M | re.S):
        exec(block if language == "python" else doctest.script_from_examples(block), namespace)


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams.update({"figure.figsize": (6.8, 4.2), "savefig.dpi": 120})
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(DOCS.parent / "examples", Path(scratch, "examples"))
        os.chdir(scratch)
        run_page("tutorial.md")
        run_page("questions.md")
        run_page("selection.md")
        os.chdir(DOCS)
        for picture in Path(scratch).glob("*.png"):
            with Image.open(picture) as image:  # a palette makes the file far smaller
                small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
                small.save(DOCS / "images" / picture.name, optimize=True)


if __name__ == "__main__":
    main()
