"""Run the rows of docs/migrating.md beside their peers: `python bench/migrating.py [TOOL ...]`.

Each line gives the largest difference between the two results, as a share of the peer's largest
value. The R packages are in `migrating_r.py`; the tool `r` runs them all.
"""

import argparse
from collections.abc import Iterator

import KDEpy
import matplotlib.pyplot as plt
import migrating_r
import numpy as np
import pandas as pd
import seaborn as sns
import seaborn.objects as so
import statsmodels.api as sm
from libpysal.examples import get_path
from mgwr.gwr import GWR
from mgwr.sel_bw import Sel_BW
from migrating_data import AT, PAIR, PAIR_AT, ROWS, Comparison, N, X, Y
from nprobust import lprobust
from numpy.typing import ArrayLike
from scipy import interpolate, ndimage, signal, spatial, stats
from sklearn import neighbors, random_projection

import pysmooth as ps
from pysmooth.seaborn import Density, Smooth
from pysmooth.sklearn import NeighborsTransformer

# The filters pad their edges, so they are also compared without this many values at each end.
EDGE = 12


def with_statsmodels() -> Iterator[Comparison]:
    def kernel_reg(x: np.ndarray, kinds: str, **options: object) -> sm.nonparametric.KernelReg:
        return sm.nonparametric.KernelReg(Y, x, kinds, rng=0, **options)

    mean, slopes = kernel_reg(PAIR, "cc", bw=[0.1, 0.2]).fit(PAIR_AT)
    fit = ps.local_polynomial(PAIR, Y, bandwidth=[0.1, 0.2])
    yield "KernelReg: mean", mean, fit.predict(PAIR_AT)
    yield "KernelReg: slopes", slopes, fit.gradient(PAIR_AT)
    mean, slopes = kernel_reg(X, "c", reg_type="lc", bw=[0.1]).fit(AT)
    yield "KernelReg, lc", mean, ps.kernel_regression(X, Y, bandwidth=0.1).predict(AT)
    chosen = ps.local_polynomial(X, Y, bandwidth="cv").bandwidth
    yield "KernelReg, cv_ls: bandwidth", kernel_reg(X, "c", bw="cv_ls").bw, chosen

    codes = ROWS[["x", "level"]].to_numpy()
    unordered = ROWS[["x"]].assign(level=pd.Categorical(ROWS.group))
    ordered = ROWS[["x"]].assign(level=pd.Categorical(ROWS.group, ordered=True))
    for name, frame, kinds, options, factor in [
        ("unordered", unordered, "cu", {}, 0.3 / (2 * 0.7)),
        ("ordered", ordered, "co", {}, 0.3),
        ("ordered, wangryzin_reg", ordered, "co", {"okertype": "wangryzin_reg"}, 0.3),
    ]:
        for degree, kind in enumerate(["lc", "ll"]):
            theirs = kernel_reg(codes, kinds, reg_type=kind, bw=[0.1, 0.3], **options).fit()[0]
            fit = ps.local_polynomial(frame, Y, degree=degree, bandwidth=[0.1, factor])
            yield f"KernelReg, {kind}, {name}", theirs, fit.predict()

    theirs = sm.nonparametric.lowess(Y, X, frac=0.3, it=3, xvals=AT)
    yield "lowess", theirs, ps.lowess(X, Y, span=0.3, iterations=3).predict(AT)
    fit = ps.kernel_density(PAIR, bandwidth="cv")
    given = sm.nonparametric.KDEMultivariate(PAIR, "cc", bw=fit.bandwidth, rng=0)
    yield "KDEMultivariate, same bandwidth", given.pdf(PAIR_AT), fit.pdf(PAIR_AT)
    searched = sm.nonparametric.KDEMultivariate(PAIR, "cc", bw="cv_ml", rng=0)
    yield "KDEMultivariate, cv_ml: bandwidth", searched.bw, fit.bandwidth


def with_scipy() -> Iterator[Comparison]:
    kde = stats.gaussian_kde(PAIR.T)
    fit = ps.kernel_density(PAIR, bandwidth=np.linalg.cholesky(kde.covariance))
    yield "gaussian_kde, same bandwidth", kde(PAIR_AT.T), fit.pdf(PAIR_AT)
    yield "gaussian_kde, defaults", kde(PAIR_AT.T), ps.kernel_density(PAIR).pdf(PAIR_AT)
    kde = stats.gaussian_kde(Y)
    fit = ps.kernel_density(Y, bandwidth=np.sqrt(kde.covariance.item()))
    yield "integrate_box_1d", kde.integrate_box_1d(0, 1), fit.cdf(1) - fit.cdf(0)
    yield "resample: spread", kde.resample(10**5, seed=0).std(), fit.sample(10**5, rng=0).std()

    tree = spatial.cKDTree(PAIR)
    yield "cKDTree.query", tree.query(PAIR_AT, 5), ps.nearest_neighbors(PAIR, PAIR_AT, k=5)
    counts = tree.query_ball_point(PAIR_AT, 0.2, return_length=True)
    yield "query_ball_point: counts", counts, ps.count_neighbors(PAIR, PAIR_AT, radius=0.2)
    lists = tree.query_ball_point(PAIR_AT, 0.2, return_sorted=True)
    graph = ps.NeighborIndex(PAIR).within(PAIR_AT, radius=0.2).sorted_indices()
    yield "query_ball_point: rows", np.concatenate(lists), graph.indices
    means = stats.binned_statistic_dd(PAIR, Y, "mean", bins=3).statistic
    yield "binned_statistic_dd", means, ps.histogram_regression(PAIR, Y, bins=3).cells().mean
    theirs = interpolate.make_smoothing_spline(np.sort(X), Y[np.argsort(X)])(AT)
    yield "make_smoothing_spline", theirs, ps.smoothing_spline(X, Y).predict(AT)


def with_filters() -> Iterator[Comparison]:
    box = {"bandwidth": 5, "kernel": "uniform"}
    slopes = ps.smooth(
        Y, x=0.1 * np.arange(N), bandwidth=0.55, kernel="uniform", degree=3, derivative=1
    )
    image = np.random.default_rng(0).normal(size=(40, 50))
    blurred = ps.smooth(image, axis=(0, 1), bandwidth=2, degree=0)
    wrapped = ps.smooth(Y, bandwidth=2, degree=0, period=N)
    for name, theirs, ours in [
        ("savgol_filter", signal.savgol_filter(Y, 11, 2), ps.smooth(Y, degree=2, **box)),
        ("savgol_filter, deriv", signal.savgol_filter(Y, 11, 3, deriv=1, delta=0.1), slopes),
        ("uniform_filter1d", ndimage.uniform_filter1d(Y, 11), ps.smooth(Y, degree=0, **box)),
        ("median_filter", ndimage.median_filter(Y, 11), ps.smooth(Y, degree=0, q=0.5, **box)),
        ("gaussian_filter", ndimage.gaussian_filter(image, 2), blurred),
        ("gaussian_filter1d, wrap", ndimage.gaussian_filter1d(Y, 2, mode="wrap"), wrapped),
    ]:
        inner = (slice(EDGE, -EDGE),) * theirs.ndim
        yield name, theirs, ours
        yield f"{name}, away from the edges", theirs[inner], ours[inner]


def with_pandas() -> Iterator[Comparison]:
    def smooth(series: pd.Series, **options: object) -> pd.Series:
        return ps.smooth(series, kernel="uniform", degree=0, **options)

    s = pd.Series(Y).mask(np.arange(N) % 9 == 5)
    yield "rolling, centred", s.rolling(11, 1, center=True).mean(), smooth(s, bandwidth=5)
    yield "rolling, trailing", s.rolling(6, 1).mean(), smooth(s, bandwidth=5, side="past")
    ours = smooth(s, bandwidth=5, side="past", q=0.5)
    yield "rolling quantile", s.rolling(6, 1).quantile(0.5, interpolation="lower"), ours
    yield "rolling median", s.rolling(6, 1).median(), ours
    s.index = pd.Timestamp("2024") + pd.to_timedelta(np.ceil(30 * X).cumsum(), "min")
    ours = smooth(s, bandwidth=pd.Timedelta("1h"), side="past")
    yield "rolling, an hour", s.rolling("1h", closed="both").mean(), ours


def with_sklearn() -> Iterator[Comparison]:
    theirs = neighbors.KNeighborsRegressor(5).fit(PAIR, Y).predict(PAIR_AT)
    yield "KNeighborsRegressor", theirs, ps.knn_regression(PAIR, Y, k=5).predict(PAIR_AT)
    theirs = neighbors.KNeighborsClassifier(5).fit(PAIR, ROWS.group).predict_proba(PAIR_AT)
    fit = ps.plugin_classifier(PAIR, ROWS.group, ps.knn_regression, k=5)
    yield "KNeighborsClassifier", theirs, fit.predict_proba(PAIR_AT)
    theirs = neighbors.KNeighborsTransformer().fit_transform(PAIR).toarray()
    yield "KNeighborsTransformer", theirs, NeighborsTransformer().fit_transform(PAIR).toarray()
    theirs = neighbors.NearestNeighbors().fit(PAIR).kneighbors(n_neighbors=5)
    yield "kneighbors", theirs, ps.nearest_neighbors(PAIR, k=5, exclude_self=True)
    theirs = neighbors.RadiusNeighborsRegressor(0.2).fit(PAIR, Y).predict(PAIR_AT)
    fit = ps.kernel_regression(PAIR, Y, bandwidth=0.2, kernel="uniform")
    yield "RadiusNeighborsRegressor", theirs, fit.predict(PAIR_AT)
    for name, kernel in ("gaussian", "gaussian"), ("tophat", "uniform"), ("linear", "triangular"):
        theirs = neighbors.KernelDensity(bandwidth=0.2, kernel=name).fit(PAIR)
        fit = ps.kernel_density(PAIR, bandwidth=0.2, kernel=kernel)
        yield f"KernelDensity, {name}", theirs.score_samples(PAIR_AT), fit.logpdf(PAIR_AT)

    wide = np.random.default_rng(0).normal(size=(N, 500))
    for method, peer in [
        ("sparse", random_projection.SparseRandomProjection),
        ("gaussian", random_projection.GaussianRandomProjection),
    ]:
        theirs = peer(100, random_state=0).fit_transform(wide)
        ours = ps.random_projection(500, 100, method=method, rng=0).transform(wide)
        yield f"{peer.__name__}: spread", theirs.std(), ours.std()
    for n, eps in (100, 0.5), (10**6, 0.1):
        theirs = random_projection.johnson_lindenstrauss_min_dim(n, eps=eps)
        yield f"johnson_lindenstrauss_min_dim, {n}, {eps}", theirs, ps.jl_dimension(n, eps)


def with_kdepy() -> Iterator[Comparison]:
    grid, theirs = KDEpy.FFTKDE(bw=0.2).fit(Y).evaluate(1024)
    yield "FFTKDE", theirs, ps.kernel_density(Y, bandwidth=0.2).pdf(grid)
    chosen = ps.kernel_density(Y, bandwidth="sheather-jones").bandwidth
    yield "ISJ: bandwidth", KDEpy.FFTKDE(bw="ISJ").fit(Y).bw, chosen
    theirs = 2 * KDEpy.NaiveKDE(bw=0.1).fit(np.r_[X, -X]).evaluate(AT)
    yield "mirrored data", theirs, ps.kernel_density(X, bandwidth=0.1, bounds=(0, None)).pdf(AT)


def with_seaborn() -> Iterator[Comparison]:
    def curve(ax: plt.Axes) -> np.ndarray:
        return ax.lines[0].get_xydata().T

    def new() -> plt.Axes:
        return plt.Figure().subplots()

    def drawn(stat: so.Stat, **variables: np.ndarray) -> np.ndarray:
        figure = plt.Figure()
        so.Plot(**variables).add(so.Line(), stat).on(figure).plot()
        return curve(figure.axes[0])

    def scipy_bandwidth(values: np.ndarray) -> np.ndarray:
        return np.linalg.cholesky(stats.gaussian_kde(values.T).covariance).squeeze()[()]

    h = scipy_bandwidth(Y)
    fit = ps.kernel_density(Y, bandwidth=h)
    grid, theirs = curve(sns.kdeplot(x=Y, ax=new()))
    yield "kdeplot, same bandwidth", theirs, fit.pdf(grid)
    yield "kdeplot, defaults", theirs, np.interp(grid, *curve(ps.kernel_density(Y).plot(new())))
    grid, theirs = curve(sns.kdeplot(x=Y, cumulative=True, ax=new()))
    yield "kdeplot, cumulative", theirs, fit.cdf(grid)
    grid, theirs = curve(sns.kdeplot(x=Y, bw_adjust=2, ax=new()))
    yield "kdeplot, bw_adjust", theirs, ps.kernel_density(Y, bandwidth=2 * fit.bandwidth).pdf(grid)
    grid, theirs = curve(sns.kdeplot(x=X, clip=(0, None), ax=new()))
    bounded = ps.kernel_density(X, bandwidth=scipy_bandwidth(X), bounds=(0, None))
    yield "kdeplot, clip", theirs, bounded.pdf(grid)

    # seaborn draws the last level first.
    grid, theirs = curve(sns.kdeplot(x=Y, hue=ROWS.event, common_norm=False, ax=new()))
    fits = ps.kernel_density(Y, bandwidth=scipy_bandwidth(Y[ROWS.event == 1]), by=ROWS.event)
    yield "kdeplot, hue", theirs, fits[1].pdf(grid)
    contours = sns.kdeplot(ROWS, x="x", y="w", levels=[0.05, 0.5], ax=new()).collections[0]
    both = ps.kernel_density(PAIR, bandwidth=scipy_bandwidth(PAIR))
    yield "kdeplot, levels", contours.levels, both.height([0.95, 0.5])
    three = ROWS[["x", "w", "y"]]
    panels = sns.pairplot(three, kind="kde", corner=True, plot_kws={"gridsize": 20}).axes
    yield "pairplot: panels", panels.shape, ps.kernel_density(three).plot().shape

    grid, theirs = curve(sns.regplot(x=X, y=Y, lowess=True, ax=new()))
    yield "regplot, lowess", theirs, ps.lowess(X, Y).predict(grid)
    grid, ours = drawn(Density(bandwidth=h), x=Y)
    yield "so.KDE, same bandwidth", np.interp(grid, *drawn(so.KDE(), x=Y)), ours
    grid, ours = drawn(Smooth(), x=X, y=Y)
    yield "so.PolyFit", np.interp(grid, *drawn(so.PolyFit(), x=X, y=Y)), ours


def with_mgwr() -> Iterator[Comparison]:
    counties = pd.read_csv(get_path("GData_utm.csv"))
    places, y = counties[["X", "Y"]].to_numpy(), counties["PctBach"].to_numpy()
    z = counties[["PctRural", "PctPov", "PctBlack"]].to_numpy()
    degrees = counties[["Longitud", "Latitude"]].to_numpy()

    def gwr(places: np.ndarray, size: float, **options: object) -> object:
        return GWR(places, y[:, None], z, size, n_jobs=1, **options).fit()

    theirs = gwr(places, 1e5, fixed=True, kernel="gaussian")
    fit = ps.varying_coefficients(places, y, z, bandwidth=1e5)
    yield "GWR, fixed: params", theirs.params, fit.coefficients()
    yield "GWR, fixed: bse", theirs.bse, fit.standard_errors()
    yield "GWR, fixed: tr_S", theirs.tr_S, fit.effective_df
    yield "GWR, fixed: aicc", theirs.aicc, fit.aicc
    fit = ps.varying_coefficients(places, y, z, span=90 / len(y), kernel="biweight")
    yield "GWR, 90 neighbours", gwr(places, 90).params, fit.coefficients()
    fit = ps.varying_coefficients(places, y, z, span="aicc", kernel="biweight")
    chosen = Sel_BW(places, y[:, None], z, n_jobs=1).search()
    yield "Sel_BW: neighbours", chosen, int(fit.span * len(y))
    theirs = gwr(degrees, 100, fixed=True, kernel="gaussian", spherical=True)
    fit = ps.varying_coefficients(degrees[:, ::-1], y, z, bandwidth=100, metric="earth")
    yield "GWR, spherical", theirs.params, fit.coefficients()


def with_nprobust() -> Iterator[Comparison]:
    table = lprobust(Y, X, eval=AT, h=0.2, b=0.2, vce="hc3").Estimate
    limits = ps.local_polynomial(X, Y, bandwidth=0.2, kernel="epanechnikov").interval(AT)
    yield "lprobust: centre", table["tau.bc"], limits.center
    yield "lprobust: standard error", table["se.rb"], limits.standard_error


TOOLS = {
    "statsmodels": with_statsmodels,
    "scipy": with_scipy,
    "filters": with_filters,
    "pandas": with_pandas,
    "sklearn": with_sklearn,
    "kdepy": with_kdepy,
    "seaborn": with_seaborn,
    "mgwr": with_mgwr,
    "nprobust": with_nprobust,
    "r": migrating_r.with_r,
}


def compare(theirs: ArrayLike, ours: ArrayLike) -> str:
    if isinstance(theirs, str):
        return theirs
    expected, found = np.ravel(theirs).astype(float), np.ravel(ours).astype(float)
    return f"{np.abs(found - expected).max() / np.abs(expected).max():.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", nargs="*", help=", ".join(TOOLS))
    chosen = parser.parse_args().tools or list(TOOLS)
    if unknown := set(chosen) - set(TOOLS):
        parser.error(f"no such tool: {', '.join(sorted(unknown))}")
    plt.switch_backend("agg")
    for tool in chosen:
        for row, theirs, ours in TOOLS[tool]():
            print(f"{tool:12} {row:56} {compare(theirs, ours)}", flush=True)


if __name__ == "__main__":
    main()
