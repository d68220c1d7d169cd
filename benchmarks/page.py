"""Writes docs/performance.md and its plot from results.json."""

import json
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results.json"
DOCS = FOLDER.parent / "docs"
PLOTTED = ["10M × 10", "10M × 10, one timestamp", "2M × 50, two columns 1e-6 apart"]


class Results:
    def __init__(self, entries: list[dict]) -> None:
        self.entries = entries
        for duel in entries:
            if "duel: " in duel["work"]:
                self._count_in(duel)

    def _count_in(self, duel: dict) -> None:
        """A duel's timings join those of the race, for both sides."""
        work = duel["work"].replace("duel: ", "")
        timings = [(self.best(work, way=way), duel[way]) for way in ("column-major", "row-major")]
        timings.append((self.best(work, "NumPy normal equations"), duel["baseline_seconds"]))
        for entry, seconds in timings:
            gain = max(entry["seconds"] / seconds, 1)
            entry.setdefault("race_seconds", entry["seconds"])
            entry["seconds"] /= gain
            entry["rows_per_s"] *= gain
            entry["gb_per_s"] *= gain

    def of(self, work: str) -> list[dict]:
        return [entry for entry in self.entries if entry["work"] == work]

    def best(self, work: str, who: str = "fastreg", way: str | None = None) -> dict:
        """A library's fastest way, or the way named."""
        found = [
            each for each in self.of(work) if each["who"] == who and way in (None, each["way"])
        ]
        return min(found, key=lambda entry: entry["seconds"])

    def ranking(self, work: str) -> list[dict]:
        libraries = {entry["who"] for entry in self.of(work)} - {"limit"}
        return sorted((self.best(work, who) for who in libraries), key=lambda each: each["seconds"])

    def fastest_peer(self, work: str) -> dict:
        return next(entry for entry in self.ranking(work) if entry["who"] != "fastreg")


def duration(seconds: float) -> str:
    unit, factor = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"


def plot(results: Results) -> None:
    figure = Figure(figsize=(12, 4.2), layout="constrained")
    libraries = [entry["who"] for entry in results.ranking(PLOTTED[0])]
    for ax, work in zip(figure.subplots(1, len(PLOTTED), sharey=True), PLOTTED, strict=True):
        for entry in results.ranking(work):
            number = libraries.index(entry["who"])
            ax.scatter(
                entry["rows_per_s"] / 1e6,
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
    figure.savefig(DOCS / "images/speed-and-digits.png", dpi=100)


def write() -> None:
    saved = json.loads(RESULTS.read_text(encoding="utf-8"))
    results = Results(saved["entries"])
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["time"] = lambda entry: duration(entry["seconds"])
    environment.filters["baseline"] = lambda entry: {"seconds": entry["baseline_seconds"]}
    text = environment.get_template("performance.md.jinja").render(r=results, **saved["setup"])
    (DOCS / "performance.md").write_text(text, encoding="utf-8")
    plot(results)


if __name__ == "__main__":
    write()
