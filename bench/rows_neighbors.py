"""Rows C1, C2, C4, C5, H10, Q5 and Q6, and the sweeps behind the searches' cross-over constants."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from harness import SHAPES, Limit, Race, best_time, best_times, fastest_first, make_data, row
from scipy import sparse
from scipy.spatial.distance import cdist

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._core import Census, Space
from pysmooth._data.geometry import NORMS
from pysmooth._neighbors.cross_over import CrossOver

K = 10
Search = Callable[[np.ndarray], np.ndarray]


def peer_searches() -> dict[str, Callable[[np.ndarray], Search]]:
    """Each builds an index, and returns the function from queries to distances."""
    import napf
    import pykdtree.kdtree
    import scipy.spatial

    def by_napf(x: np.ndarray) -> Search:
        tree = napf.KDT(x, nthread=1)
        return lambda at: np.sqrt(tree.knn_search(at, K, nthread=1)[0])

    def by_query(kind: type, x: np.ndarray) -> Search:
        tree = kind(x)
        return lambda at: tree.query(at, k=K)[0]

    return {
        "napf": by_napf,
        "pykdtree": partial(by_query, pykdtree.kdtree.KDTree),
        "cKDTree": partial(by_query, scipy.spatial.cKDTree),
    }


def distance_error(x: np.ndarray, distances: np.ndarray) -> float:
    exact = [np.partition(((x - a) ** 2).sum(axis=1), range(K))[:K] ** 0.5 for a in x[:20]]
    return float(np.abs(distances[:20] - exact).max() / np.max(exact))


def race_nearest(n: int, dim: int, floor: float) -> Race:
    x = make_data(n, dim)[0]
    ours, (distances, _) = best_time(lambda: ps.nearest_neighbors(x, k=K))
    peers = []
    for name, build in peer_searches().items():
        building, search = best_time(partial(build, x))
        querying, found = best_time(partial(search, x[: n // 10]))
        peers.append((building + 10 * querying, name, distance_error(x, found)))
    time, name, error = min(peers)
    job, peer = f"{dim}-D, {K} nearest, n = {n:,}", f"{name} (a tenth of the queries, scaled)"
    return Race(job, ours, distance_error(x, distances), peer, time, error, floor)


def nearest_time(x: np.ndarray, k: int = K, workers: int = 1, metric: str = "euclidean") -> float:
    return best_time(lambda: ps.nearest_neighbors(x, k=k, metric=metric, workers=workers))[0]


@row("C1")
def nearest_in_few_columns() -> Iterator[Race | Limit]:
    for dim in (2, 3):
        yield (race := race_nearest(10**6, dim, 4))
        for shape in SHAPES[1:]:
            slowdown = nearest_time(make_data(10**6, dim, shape)[0]) / race.ours
            yield Limit(f"{dim}-D {shape} over uniform", slowdown, most=4)
        speed_up = race.ours / nearest_time(make_data(10**6, dim)[0], workers=2)
        yield Limit(f"{dim}-D, speed-up on two threads", speed_up, least=1.6)


@row("C1k", slow=True)
def cost_by_k() -> Iterator[Limit]:
    """A step between neighbouring figures means that a cross-over constant is off."""
    for dim, ks in ((2, (36, 37, 64, 65)), (3, (60, 61, 64, 65)), (8, (64, 65, 180, 181))):
        x = make_data(20_000, dim)[0]
        census = Census(Space.for_distances(x, None), None, run := make_run(1))
        for k in ks:
            reach = best_time(partial(census.reach, None, k, run))[0]
            yield Limit(f"{dim}-D, k = {k}, k-th distance", 1e6 * reach / len(x), " µs a query")
            yield Limit(f"{dim}-D, k = {k}, list", 1e6 * nearest_time(x, k) / len(x), " µs a query")


@row("C2")
def nearest_in_eight_columns() -> Iterator[Race]:
    yield race_nearest(10**5, 8, 3)


@row("C2d", slow=True)
def tree_or_blocks() -> Iterator[Limit]:
    rng = np.random.default_rng(0)
    shapes = ((8, 8), (12, 12), (3, 16), (6, 16), (3, 64))
    for metric, (rank, dim) in itertools.product(NORMS, shapes):
        rows = 40_000 if metric == "euclidean" else 16_000
        x = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, dim))
        forced = []
        for blocks in (False, True):
            with mock.patch.object(CrossOver, "favours_blocks", return_value=blocks):
                forced.append(nearest_time(x, metric=metric))
        what = f"{metric}, rank {rank} in {dim}-D, over the faster route"
        yield Limit(what, nearest_time(x, metric=metric) / min(forced))


def by_faiss(x: np.ndarray, at: np.ndarray, metric: str) -> np.ndarray:
    """The distances. It takes only float32, and converting the rows is part of its time."""
    import faiss

    x, at = (rows.astype(np.float32, copy=metric == "cosine") for rows in (x, at))
    if metric != "cosine":
        norm = {"manhattan": faiss.METRIC_L1, "chebyshev": faiss.METRIC_Linf}[metric]
        return faiss.knn(at, x, K, norm)[0]
    for rows in x, at:
        faiss.normalize_L2(rows)
    return 1 - faiss.knn(at, x, K, faiss.METRIC_INNER_PRODUCT)[0]


def race_metric(x: Any, queries: int, metric: str, floor: float, share: int = 1) -> list[Race]:
    """The peers answer one in `share` of the queries. The floor is that against scikit-learn's
    fastest algorithm that applies."""
    from sklearn.neighbors import NearestNeighbors

    rows, dim = x.shape
    at = x[:queries]
    ours, (distances, _) = best_time(lambda: ps.nearest_neighbors(x, at, k=K, metric=metric))
    peers = []
    for algorithm in ["brute"] + ["kd_tree"] * (metric != "cosine" and dim <= 16):
        model = NearestNeighbors(n_neighbors=K, metric=metric, algorithm=algorithm)
        building = best_time(partial(model.fit, x))[0]
        querying, (found, _) = best_time(partial(model.kneighbors, at[: queries // share]))
        peers.append((building + share * querying, algorithm, found))
    time, algorithm, found = min(peers, key=lambda peer: peer[0])

    def error(result: np.ndarray) -> float:
        if sparse.issparse(x):
            lengths = np.sqrt(x.multiply(x).sum(axis=1))
            exact = 1 - x @ x[:1].toarray()[0] / (lengths * lengths[0])
        else:
            exact = cdist(x[:1], x, metric.replace("manhattan", "cityblock"))[0]
        return float(np.abs(result[0] - np.sort(exact)[:K]).max())

    job = f"{metric}, {K} nearest of {queries:,} in {rows:,} × {dim:,}, {x.dtype}"
    scaled = f" (1 in {share} queries, scaled)" * (share > 1)
    our_side = job, ours, error(distances)
    races = [Race(*our_side, f"scikit-learn's {algorithm}{scaled}", time, error(found), floor)]
    if dim > 16 and not sparse.issparse(x):
        time, found = best_time(partial(by_faiss, x, at[: queries // share], metric))
        races.append(Race(*our_side, f"faiss{scaled}", share * time, error(found)))
    return fastest_first(races)


@row("C5")
def other_metrics() -> Iterator[Race]:
    for metric in ("manhattan", "chebyshev", "cosine"):
        for dim in (2, 4, 8):
            yield from race_metric(make_data(50_000, dim)[0], 50_000, metric, 3, share=50)
        for dim, dtype in ((32, np.float64), (384, np.float32)):
            x = np.random.default_rng(0).normal(size=(10_000, dim)).astype(dtype)
            yield from race_metric(x, 1000, metric, 1, share=1 if metric == "cosine" else 4)


def sparse_rows(rows: int, width: int, entries: int) -> sparse.csr_array:
    rng = np.random.default_rng(0)
    columns = np.sort([rng.choice(width, entries, replace=False) for _ in range(rows)])
    starts = np.arange(rows + 1, dtype=np.int32) * entries
    parts = rng.random(rows * entries), columns.astype(np.int32).ravel(), starts
    return sparse.csr_array(parts, shape=(rows, width))


def race_top_products(x: sparse.csr_array, floor: float) -> Race:
    """The errors are those of the first row's distances."""
    from sklearn.preprocessing import normalize
    from sparse_dot_topn import sp_matmul_topn

    def top_products() -> sparse.csr_matrix:
        units = normalize(sparse.csr_matrix(x))
        return sp_matmul_topn(units, units.T.tocsr(), top_n=K, sort=True)

    (ours, (distances, _)), (peer, products) = best_times(
        lambda: ps.nearest_neighbors(x, k=K, metric="cosine"), top_products, repeats=3
    )
    units = normalize(x)
    exact = np.sort(1 - units @ units[:1].toarray()[0])[:K]
    errors = [np.abs(found - exact).max() for found in (distances[0], 1 - products.data[:K])]
    job = f"cosine, {K} nearest in {x.shape[0]:,} sparse rows of {x.indptr[1]} entries"
    return Race(job, ours, errors[0], "sparse_dot_topn", peer, errors[1], floor)


@row("H10")
def sparse_cosine() -> Iterator[Race]:
    x = sparse_rows(20_000, 50_000, 100)
    yield from fastest_first(
        [race_top_products(x, 1), *race_metric(x, x.shape[0], "cosine", 5, share=10)]
    )


@row("Q5")
def short_documents() -> Iterator[Race]:
    yield race_top_products(sparse_rows(100_000, 200_000, 15), 1.5)


@row("Q6")
def few_queries() -> Iterator[Race]:
    """Both indexes are built beforehand. The errors are those of the first query's distances."""
    import faiss

    points = np.random.default_rng(0).standard_normal((100_008, 768), dtype=np.float32)
    x, at = points[8:], points[:8]
    index, flat = ps.NeighborIndex(x), faiss.IndexFlatL2(x.shape[1])
    flat.add(x)
    squares = [np.square(part - at[0].astype(float)).sum(axis=1) for part in np.split(x, 100)]
    exact = np.sqrt(np.sort(squares, axis=None)[:K])
    for count, floor in ((1, 1), (8, None)):
        (ours, (distances, _)), (peer, (squared, _)) = best_times(
            partial(index.nearest, at[:count], k=K), partial(flat.search, at[:count], K)
        )
        errors = [np.abs(found[0] / exact - 1).max() for found in (distances, np.sqrt(squared))]
        job = f"{K} nearest of {count} in 100,000 × 768, float32"
        yield Race(job, ours, errors[0], "faiss's flat index", peer, errors[1], floor)


@row("C4")
def histogram() -> Iterator[Race]:
    import boost_histogram
    from scipy.stats import binned_statistic_dd

    x, y = make_data(10**7, 2)
    edges = [np.linspace(column.min(), column.max(), 101) for column in x.T]
    exact = np.histogramdd(x, edges, weights=y)[0] / np.histogramdd(x, edges)[0]
    centres = np.stack(np.meshgrid(*[(e[1:] + e[:-1]) / 2 for e in edges], indexing="ij"), axis=2)

    def error(means: np.ndarray) -> float:
        return float(np.abs(means.reshape(exact.shape) - exact).max())

    def by_boost() -> np.ndarray:
        axes = [boost_histogram.axis.Regular(100, c.min(), np.nextafter(c.max(), 2)) for c in x.T]
        table = boost_histogram.Histogram(*axes, storage=boost_histogram.storage.Mean())
        return table.fill(*x.T, sample=y).values()

    ours, fit = best_time(lambda: ps.histogram_regression(x, y, bins=100))
    our_side = (
        "2-D histogram fit, n = 1e7, 100² bins",
        ours,
        error(fit.predict(centres.reshape(-1, 2))),
    )
    time, means = best_time(lambda: binned_statistic_dd(x, y, bins=100).statistic)
    yield Race(*our_side, "binned_statistic_dd", time, error(means), 8)
    time, means = best_time(by_boost)
    yield Race(*our_side, "boost-histogram", time, error(means))
