"""The parts of `fastreg.plot`."""

from fastreg._optional import require

require("matplotlib", purpose="Plotting", extra="plot")
