"""Row H3: varying coefficients."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from growth import extra_memory
from harness import Limit, Race, best_time, make_data, row

import pysmooth as ps

H = 0.05


def places(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (x, y), z = make_data(n, 2), np.random.default_rng(1).normal(size=(n, 3))
    return x, y + z[:, 0] * x[:, 0] + z[:, 1] * np.cos(4 * x[:, 1]) + z[:, 2], z


def weighted_regression(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Any:
    fit = ps.varying_coefficients(x, y, z, bandwidth=H)
    return fit.coefficients(), fit.standard_errors()


@row("H3")
def geographic() -> Iterator[Race | Limit]:
    from mgwr.gwr import GWR

    def with_mgwr() -> Any:
        found = GWR(x, y[:, None], z, H, kernel="gaussian", fixed=True, n_jobs=1).fit()
        return found.params, found.bse

    x, y, z = places(10**4)
    (ours, found), (peer, theirs) = (
        best_time(lambda: weighted_regression(x, y, z)),
        best_time(with_mgwr, 1),
    )
    design, roots = (
        np.c_[np.ones(len(z)), z],
        np.exp(-np.square((x - x[:20, None]) / H).sum(axis=2) / 4),
    )
    truth = np.array([np.linalg.lstsq(design * r[:, None], y * r, rcond=None)[0] for r in roots])
    errors = [np.abs(one[0][:20] - truth).max() for one in (found, theirs)]
    yield Race("3 regressors in 2-D, n = 1e4", ours, errors[0], "mgwr", peer, errors[1], 80)
    yield Limit(
        "standard errors against mgwr's", np.abs(found[1] / theirs[1] - 1).max(), "", most=1e-9
    )
    times = [
        best_time(lambda d=d: weighted_regression(*d), 2)[0] for d in map(places, (10**5, 10**6))
    ]
    yield Limit("n = 1e6", times[1], " s")
    yield Limit("n × 10", times[1] / times[0], most=15)
    regressors = "np.sin(np.outer(y, [9, 19, 29]))"
    job = f"ps.varying_coefficients(x, y, {regressors}, bandwidth={H}).standard_errors()"
    for n in 10**5, 10**6:
        yield Limit(f"extra memory, n = {n:.0e}", extra_memory(job, n, 2), " bytes per point")
