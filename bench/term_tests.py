"""How often an additive model's p-values reject, and how often its contrasts and bands hold.

`python bench/term_tests.py [size] [power] [SAMPLES]`. The power study needs Rscript, with mgcv.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from peers_in_r import in_r
from scipy import signal, special

import pysmooth as ps

GRID = np.linspace(0.05, 0.95, 19)


class Case(NamedTuple):
    family: str = "gaussian"
    rows: int = 300
    # "unequal", "weights", "clusters", "serial", "intercepts", "slopes" or "both", which has random
    # intercepts and serial noise.
    dependence: str = ""
    subjects: int = 30


CASES = {
    "Gaussian, 60": Case(rows=60),
    "Gaussian, 300": Case(),
    "noise of unequal size, 300": Case(dependence="unequal"),
    "survey weights, 500": Case(rows=500, dependence="weights"),
    "binomial, 600": Case("binomial", 600),
    "Poisson, 300": Case("poisson"),
    "gamma, 300": Case("gamma"),
    "negative binomial, 300": Case("negative_binomial"),
    "Tweedie, 300": Case("tweedie"),
    "30 clusters of 10": Case(dependence="clusters"),
    "10 clusters of 30": Case(dependence="clusters", subjects=10),
    "Poisson, 30 clusters of 10": Case("poisson", dependence="clusters"),
    "serial noise, 300": Case(dependence="serial"),
    "random intercepts, 12 of 10": Case(rows=120, dependence="intercepts", subjects=12),
    "random slopes, 30 of 10": Case(dependence="slopes"),
    "binomial, random intercepts, 100 of 6": Case("binomial", 600, "intercepts", 100),
    "random intercepts and serial noise, 30 of 10": Case(dependence="both"),
}


def draw(rng: np.random.Generator, family: str, links: np.ndarray) -> np.ndarray:
    means = np.exp(links + 0.5)
    if family == "tweedie":
        return rng.gamma(rng.poisson(2 * np.sqrt(means)), np.sqrt(means) / 2)
    return {
        "gaussian": lambda: rng.normal(links),
        "binomial": lambda: rng.binomial(1, special.expit(links)),
        "poisson": lambda: rng.poisson(means),
        "gamma": lambda: rng.gamma(3, means / 3),
        "negative_binomial": lambda: rng.negative_binomial(2, 2 / (2 + means)),
    }[family]()


def curve(x: Any) -> Any:
    return np.sin(2 * np.pi * x)


def simulate(rng: np.random.Generator, case: Case) -> ps.AdditiveFit:
    """`curved` and `straight` have effects. The other columns have none, and nor has `batch`."""
    family, rows, dependence, subjects = case
    subject = np.arange(rows) * subjects // rows
    grouped = dependence in ("clusters", "intercepts", "slopes", "both")
    # The columns are correlated at 0.5, and `idle` and `arm` vary between subjects.
    normal = (rng.normal(size=(3, rows)) + rng.normal(size=rows)) / np.sqrt(2)
    if grouped:
        normal[2] = (normal[2] + rng.normal(size=subjects)[subject]) / np.sqrt(2)
    x = pd.DataFrame(dict(zip(["straight", "curved", "idle"], special.ndtr(normal), strict=True)))
    x["arm"] = np.array(["a", "b", "c"])[(subject if grouped else rng.permutation(rows)) % 3]
    options: dict[str, Any] = {"family": family}
    if dependence in ("serial", "both"):
        # Time comes first. It is the column with the straight effect.
        x["straight"] = (
            np.arange(rows) / rows if dependence == "serial" else np.arange(rows) % 10 / 9
        )
        options["noise"] = "serial"
    links = curve(x.curved) + x.straight - 0.5 + grouped * 0.7 * rng.normal(size=subjects)[subject]
    if dependence == "slopes":
        links += rng.normal(size=subjects)[subject] * x.straight
    y = draw(rng, family, links.to_numpy())
    if dependence in ("serial", "both"):
        noise = rng.normal(size=(subjects if grouped else 1, 50 + rows))
        noise = signal.lfilter([0.8], [1, -0.6], noise)[:, -(rows // len(noise)) :]
        y = links + noise.ravel()
    elif dependence == "unequal":
        y = links + (y - links) * (0.3 + 1.5 * x.idle)
    elif dependence == "weights":
        options["weights"] = rng.lognormal(0, 0.7, rows)
    elif dependence == "clusters":
        options["clusters"] = subject
    if dependence in ("intercepts", "slopes", "both"):
        x["subject"] = subject
        options["random"] = [("subject", "straight") if dependence == "slopes" else "subject"]
    return ps.additive_model(x, y, **options)


def one_sample(rng: np.random.Generator, case: Case) -> dict[str, float]:
    fit = simulate(rng, case)
    tests, truth = fit.tests().set_index("term"), curve(GRID) - curve(0.25)
    pointwise, band = (
        fit.contrast({"curved": GRID}, {"curved": 0.25}, simultaneous=whole)
        for whole in (False, True)
    )
    effects = fit.interval(GRID, term="curved", simultaneous=True)
    centre = curve(fit.to_frame().curved).mean()

    def holds(limits: ps.Interval, values: np.ndarray) -> np.ndarray:
        return (limits.lower <= values + 1e-12) & (values - 1e-12 <= limits.upper)

    return {
        "no effect": tests.p_value["idle"] < 0.05,
        "a line": tests.p_linear["straight"] < 0.05,
        "a category": tests.p_value["arm"] < 0.05,
        "a coefficient": fit.coefficients().p_value[0] < 0.05,
        "contrast": holds(pointwise, truth)[pointwise.standard_error > 1e-9].mean(),
        "its band": holds(band, truth).all(),
        "effect's band": holds(effects, curve(GRID) - centre).all(),
    }


def rates(
    sample: Callable[[np.random.Generator], dict[str, float]], samples: int, seed: int
) -> pd.Series:
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        return pd.DataFrame([sample(rng) for _ in range(samples)]).mean()


def size(case: Case, samples: int, seed: int = 0) -> pd.Series:
    """The first four are the shares of true null hypotheses that are rejected at 0.05, and the
    others the coverage of 95% limits."""
    return rates(lambda rng: one_sample(rng, case), samples, seed)


def other_sample(rng: np.random.Generator, family: str) -> dict[str, float]:
    """The null hypotheses of random effects, of pairs and of cycles."""
    subject, (time, dose) = np.arange(300) // 10, rng.random((2, 300))
    x = pd.DataFrame({"time": time, "subject": subject, "site": np.arange(300) % 7})
    arms = pd.DataFrame({"time": time, "arm": np.where(subject % 2, "a", "b"), "hour": dose})

    def tests(x: pd.DataFrame, links: np.ndarray, **options: Any) -> pd.DataFrame:
        fit = ps.additive_model(x, draw(rng, family, links), family=family, **options)
        return fit.tests(interactions=True).set_index("term")

    crossed = tests(x, time, random=["subject", "site"], linear="time").p_value
    links = time + rng.normal(0, 0.7, 30)[subject]
    slopes = tests(x[["time", "subject"]], links, random=[("subject", "time")], linear="time")
    pair = tests(arms, curve(time) + subject % 2, interactions=("time", "arm"), period={"hour": 1})
    return {
        "intercepts": crossed["subject"] < 0.05,
        "a second factor": crossed["site"] < 0.05,
        "slopes": slopes.p_value["subject:time"] < 0.05,
        "parallel curves": pair.p_interaction["time:arm"] < 0.05,
        "a cycle": pair.p_value["hour"] < 0.05,
    }


# Each has a root mean square of about 1 on the unit interval.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.zeros_like,
    "a line": lambda x: np.sqrt(12) * (x - 0.5),
    "a plateau": lambda x: -4.2 * np.exp(-5 * x),
    "a parabola": lambda x: np.sqrt(180) * (x - 0.5) ** 2,
    "one wave": lambda x: np.sqrt(2) * np.sin(2 * np.pi * x),
    "a peak": lambda x: 3.2 * np.exp(-np.square((x - 0.6) / 0.1)),
    "three waves": lambda x: np.sqrt(2) * np.sin(6 * np.pi * x),
}
_POWER_ROWS = 200
_GAM = """sapply(split(data, data$V2), function(d)
  summary(gam(y ~ s(V1), family = {family}, data = d, method = "REML"))$s.pv)"""


def power_data(shape: str, family: str, samples: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(1)
    x = rng.random((samples, _POWER_ROWS))
    return x, draw(rng, family, SHAPES[shape](x) * (0.45 if family == "binomial" else 0.21))


def power(x: np.ndarray, y: np.ndarray, family: str) -> float:
    fits = (
        ps.smoothing_spline(*both, family=family, noise="independent")
        for both in zip(x, y, strict=True)
    )
    return float(np.mean([fit.tests().p_value[0] < 0.05 for fit in fits]))


def power_of_mgcv(x: np.ndarray, y: np.ndarray, family: str) -> float:
    rows = np.column_stack([x.ravel(), np.arange(len(x)).repeat(x.shape[1])])
    return float(np.mean(in_r("mgcv", _GAM.format(family=family), rows, y.ravel())[1] < 0.05))


def show(table: dict[Any, Any]) -> None:
    print(pd.DataFrame(table).T.to_string(float_format="{:.3f}".format), end="\n\n", flush=True)


if __name__ == "__main__":
    samples = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 500
    if "power" not in sys.argv or "size" in sys.argv:
        show({name: size(case, samples) for name, case in CASES.items()})
        families = "gaussian", "binomial", "poisson"
        show({f: rates(lambda rng, f=f: other_sample(rng, f), samples, 0) for f in families})
    if "size" not in sys.argv or "power" in sys.argv:
        found = {}
        for family, shape in [(f, s) for f in ("gaussian", "binomial") for s in SHAPES]:
            data = *power_data(shape, family, samples), family
            found[family, shape] = {"pysmooth": power(*data), "mgcv": power_of_mgcv(*data)}
        show(found)
