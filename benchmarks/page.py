"""Writes docs/performance.md, its plot and the README's table, from results.json."""

import json
import re
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from timing import OURS, duration

FOLDER = Path(__file__).resolve().parent
ROOT = FOLDER.parent
PLOTTED = ["10M × 10", "10M × 10, one timestamp", "2M × 50, two columns 1e-6 apart"]


class Results:
    """What was never measured is None, or is left out of a list."""

    def __init__(self, entries: list[dict]) -> None:
        self.entries = entries

    def works(self, pattern: str) -> list[str]:
        """Those that match, in the order in which they ran."""
        return [*{each["work"]: None for each in self.entries if re.search(pattern, each["work"])}]

    def of(self, work: str, who: str | None = None) -> list[dict]:
        return [
            each for each in self.entries if each["work"] == work and who in (None, each["who"])
        ]

    def best(self, work: str, who: str = "fastreg", way: str | None = None) -> dict | None:
        """A library's fastest way, or the way named."""
        found = (each for each in self.of(work, who) if way in (None, each["way"]))
        return min(found, key=_seconds, default=None)

    def ranking(self, work: str) -> list[dict]:
        libraries = {entry["who"] for entry in self.of(work)} - {"limit", "baseline"}
        return sorted((self.best(work, who) for who in sorted(libraries)), key=_seconds)

    def fastest_peer(self, work: str) -> dict | None:
        return next((entry for entry in self.ranking(work) if entry["who"] not in OURS), None)

    def limit(self, work: str) -> dict | None:
        """The one that binds."""
        return max(self.of(work, "limit"), key=_seconds, default=None)

    def from_other_runs(self, commit: str) -> dict[tuple[str, str], list[str]]:
        """The works that were measured at another commit, by that commit and its kernel."""
        found = {}
        for entry in self.entries:
            if entry["commit"] != commit:
                found.setdefault((entry["commit"], entry["kernel"]), {})[entry["work"]] = None
        return {origin: list(works) for origin, works in found.items()}


def _seconds(entry: dict) -> float:
    return entry["seconds"]


def plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    libraries = [*{entry["who"]: None for work in PLOTTED for entry in results.ranking(work)}]
    for ax, work in zip(figure.subplots(1, len(PLOTTED), sharey=True), PLOTTED, strict=True):
        for entry in (each for each in results.ranking(work) if "digits" in each):
            number = libraries.index(entry["who"])
            ax.scatter(
                entry["rows"] / entry["seconds"] / 1e6,
                entry["digits"],
                s=220 if entry["who"] == "fastreg" else 60,
                marker="*" if entry["who"] == "fastreg" else "osD^vPX<>"[number],
                color=f"C{number}",
                label=entry["who"] if work == PLOTTED[0] else None,
            )
        ax.set(title=work, xscale="log", xlabel="million rows a second", ylim=(-1, 17))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.grid(alpha=0.3)
    figure.axes[0].set(ylabel="correct digits", yticks=range(0, 17, 4))
    figure.legend(loc="outside lower center", ncols=len(libraries), frameon=False, columnspacing=1)
    figure.savefig(path, dpi=100)


def saved() -> dict:
    return json.loads((FOLDER / "results.json").read_text(encoding="utf-8"))


def write(found: dict, root: Path = ROOT) -> None:
    """The results are written first, so that a fault in a template cannot lose them."""

    def put(name: str, text: str) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")

    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in found["entries"])
    setup, results = found["setup"], Results(found["entries"])
    put("benchmarks/results.json", f'{{"setup": {json.dumps(setup)},\n"entries": [\n{lines}\n]}}\n')
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["time"] = lambda entry: duration(entry["seconds"]) if entry else ""
    environment.globals.update(setup, r=results)
    put("docs/performance.md", environment.get_template("performance.md.jinja").render())
    headline = environment.get_template("headline.md.jinja").render()
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    place = r"(?s)(?<=<!-- headline -->\n).*?(?=<!-- end -->)"
    put("README.md", re.sub(place, lambda _: f"\n{headline}\n", readme, count=1))
    (root / "docs/images").mkdir(exist_ok=True)
    plot(results, root / "docs/images/speed-and-digits.png")


if __name__ == "__main__":
    write(saved())
