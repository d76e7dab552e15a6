"""Runs one call of an R package. R times itself, so that neither its start nor the files count."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import LONG_SECONDS

SCRIPT = """
suppressMessages(library({package}))
files <- commandArgs(TRUE)
data <- as.data.frame(matrix(readBin(files[1], "double", {size}), ncol = {width}, byrow = TRUE))
names(data)[{width}] <- "y"
x <- data[, 1]; y <- data$y
seconds <- Inf
for (turn in 1:{repeats}) {{
  invisible(gc())
  began <- Sys.time()
  values <- {call}
  seconds <- min(seconds, as.numeric(Sys.time() - began, units = "secs"))
  if (seconds > {long}) break
}}
writeBin(c(seconds, as.vector(values)), files[2])
"""


def in_r(
    package: str, call: str, x: np.ndarray, y: np.ndarray, repeats: int = 1
) -> tuple[float, np.ndarray]:
    """The seconds that it takes at best, and its values. It sees `x` and `y`, and the frame `data`,
    whose columns are V1, V2 and so on, and y."""
    rows = np.column_stack([x, y]).astype(float)
    with tempfile.TemporaryDirectory() as folder:
        script, data, result = (Path(folder, name) for name in ("job.R", "data", "result"))
        numbers = {"size": rows.size, "width": rows.shape[1], "long": LONG_SECONDS}
        script.write_text(SCRIPT.format(package=package, call=call, repeats=repeats, **numbers))
        rows.tofile(data)
        subprocess.run(["Rscript", script, data, result], check=True)
        output = np.fromfile(result)
    return output[0], output[1:]
