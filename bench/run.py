"""Run the benchmark: `python bench/run.py [--isa avx2] [ROW ...]`. A prefix picks a group.

The few rows that take minutes each run only when they are named in full.
"""

import argparse
import importlib
import os
import time
from pathlib import Path

# Before NumPy loads: one thread each, and the BLAS kernels that suit this processor.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

from harness import ROWS, SLOW_ROWS, Limit, Race

import pysmooth as ps
from pysmooth._base import runtime


def show(error: float) -> str:
    return f"{error:.0e}" if error < 0.01 else f"{error:.3g}"


def judge(result: Race | Limit) -> tuple[str, bool]:
    if isinstance(result, Race):
        ratio = result.peer / result.ours
        floor = "" if result.floor is None else f" (floor {result.floor:g}×)"
        return (
            f"{result.job}: {result.ours:.3g} s, error {show(result.our_error)} | "
            f"{result.peer_name}: {result.peer:.3g} s, error {show(result.peer_error)} | "
            f"{ratio:.3g}×{floor}"
        ), ratio >= (result.floor or 0)
    text = f"{result.what}: {result.value:.3g}{result.unit}"
    if result.most is not None:
        return f"{text} (at most {result.most:g})", result.value <= result.most
    if result.least is not None:
        return f"{text} (at least {result.least:g})", result.value >= result.least
    return text, True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = runtime.available_instruction_sets()
    parser.add_argument("--isa", choices=sets, default=sets[-1])
    parser.add_argument("rows", nargs="*")
    arguments = parser.parse_args()
    for path in sorted(Path(__file__).parent.glob("rows_*.py")):
        importlib.import_module(path.stem)
    matched = [name for name in sorted(ROWS) if name.startswith(tuple(arguments.rows) or "")]
    chosen = [name for name in matched if name in arguments.rows or name not in SLOW_ROWS]
    if not matched:
        parser.error(f"no such row; choose from {', '.join(sorted(ROWS))}")
    with runtime.forced_instruction_set(arguments.isa):
        ps.show_config()
        for name in chosen:
            start = time.perf_counter()
            for result in ROWS[name]():
                text, met = judge(result)
                print(f"{name}  {text}{'' if met else '  MISSED'}", flush=True)
            if (seconds := time.perf_counter() - start) > 30:
                print(f"{name}  This row took {seconds:.0f} s.")
    if left_out := [name for name in matched if name not in chosen]:
        print(f"These slow rows run only by name: {' '.join(left_out)}")


if __name__ == "__main__":
    main()
