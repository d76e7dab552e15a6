"""The definitions by direct summation, at a sample of the queries, to measure errors against."""

import numpy as np

SAMPLE = slice(0, 40)
PROFILES = {
    "gaussian": lambda squared: np.exp(-squared / 2),
    "uniform": lambda squared: 1.0 * (squared <= 1),
    "epanechnikov": lambda squared: np.maximum(1 - squared, 0),
    "tricube": lambda squared: np.maximum(1 - squared**1.5, 0) ** 3,
}


def weights_at(x: np.ndarray, a: np.ndarray, bandwidth: float, kernel: str) -> np.ndarray:
    return PROFILES[kernel]((((x - a) / bandwidth) ** 2).reshape(len(x), -1).sum(axis=1))


def fit_at(x: np.ndarray, y: np.ndarray, a: np.ndarray, w: np.ndarray, degree: int) -> float:
    near = w > 0
    design = np.column_stack(
        [np.ones(near.sum()), *[(x[near] - a) ** (k + 1) for k in range(degree)]]
    )
    root = np.sqrt(w[near])
    return np.linalg.lstsq(design * root[:, None], y[near] * root)[0][0]


def regression_errors(
    results: list[np.ndarray], x: np.ndarray, y: np.ndarray, h: float, kernel: str, degree: int
) -> list[float]:
    """Each result's largest error at the first rows of x, over the local mean of |y|."""
    truth, sizes = [], []
    for a in x[SAMPLE]:
        w = weights_at(x, a, h, kernel)
        truth.append(fit_at(x, y, a, w, degree))
        sizes.append(w @ np.abs(y) / w.sum())
    return [np.max(np.abs(result[SAMPLE] - truth) / sizes) for result in results]


def sum_errors(
    results: list[np.ndarray], x: np.ndarray, values: np.ndarray, h: float, kernel: str
) -> list[float]:
    """The same for kernel sums, over ΣK|value|."""
    columns = np.column_stack([values, np.abs(values)])
    truth, sizes = np.array([weights_at(x, a, h, kernel) @ columns for a in x[SAMPLE]]).T
    return [np.max(np.abs(result[SAMPLE] - truth) / sizes) for result in results]
