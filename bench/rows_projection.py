"""Rows F1 to F5: random subspaces, projections, and search among many columns."""

from collections.abc import Iterator

import faiss
import numpy as np
import scipy.linalg
from harness import Limit, Race, best_time, fastest_first, make_data, row
from scipy.spatial.distance import pdist
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.random_projection import SparseRandomProjection

import pysmooth as ps


def missed_share(found: np.ndarray, true: np.ndarray) -> float:
    """One minus the recall."""
    return 1 - (found[:, :, None] == true[:, None, :]).any(axis=1).mean()


def brute_force(x: np.ndarray, at: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=10, algorithm="brute").fit(x).kneighbors(at)[1]


def search_error(x: np.ndarray, at: np.ndarray, found: np.ndarray) -> float:
    """The share of true neighbours missed, on ten of the queries."""
    true = [np.argsort(((x - a) ** 2).sum(axis=1), kind="stable")[:10] for a in at[:10]]
    return missed_share(found[:10], np.array(true))


def flat_index(x: np.ndarray, at: np.ndarray) -> np.ndarray:
    """faiss takes only float32, and converting the rows is part of its time."""
    return faiss.knn(at.astype(np.float32), x.astype(np.float32), 10)[1]


def time_peers(x: np.ndarray, at: np.ndarray) -> list[tuple[str, float, float]]:
    """The name, time and error of each exact search."""
    results = []
    for name, search in (("scikit-learn brute force", brute_force), ("faiss", flat_index)):
        time, found = best_time(lambda search=search: search(x, at), 2)
        results.append((name, time, search_error(x, at, found)))
    return results


@row("F1")
def subspace() -> Iterator[Race]:
    dim, k = 20_000, 1000

    def draw_and_factorise() -> np.ndarray:
        # Column-major, so that LAPACK works in place.
        draw = np.random.default_rng(0).standard_normal((k, dim)).T
        return scipy.linalg.qr(draw, mode="economic", overwrite_a=True, check_finite=False)[0]

    ours, q = best_time(lambda: ps.random_subspace(dim, k, rng=0))
    peer, peer_q = best_time(draw_and_factorise)
    errors = [np.abs(basis.T @ basis - np.eye(k)).max() for basis in (q, peer_q)]
    job = "random_subspace(20000, 1000)"
    yield Race(job, ours, errors[0], "normal draw + SciPy QR", peer, errors[1], floor=1.5)


@row("F2")
def hadamard() -> Iterator[Race]:
    """The error is the largest change in a squared distance among 300 of the rows."""
    for dim, floor in ((16_384, 8), (20_000, None)):
        x = make_data(2000, dim)[0]
        ours, z = best_time(
            lambda x=x: ps.random_projection(x.shape[1], 1024, method="hadamard", rng=0).transform(
                x
            )
        )
        peer, peer_z = best_time(
            lambda x=x: SparseRandomProjection(1024, random_state=0).fit_transform(x)
        )
        before = pdist(x[:300], "sqeuclidean")
        errors = [np.abs(pdist(v[:300], "sqeuclidean") / before - 1).max() for v in (z, peer_z)]
        job = f"Hadamard projection, 2,000 × {dim:,} to 1,024"
        yield Race(job, ours, errors[0], "SparseRandomProjection", peer, errors[1], floor)


@row("F3")
def projected_search() -> Iterator[Race | Limit]:
    rng = np.random.default_rng(0)
    points = rng.normal(size=(102_000, 24)) @ rng.normal(size=(24, 768))
    points += rng.normal(0, 0.5, points.shape)
    x, at = points[:100_000], points[100_000:]
    peers = time_peers(x, at)
    exact, (_, true) = best_time(lambda: ps.nearest_neighbors(x, at, k=10))
    for method, floor in (("orthonormal", 3), ("hadamard", None)):
        ours, (_, found) = best_time(
            lambda method=method: ps.nearest_neighbors(
                x, at, k=10, projection=ps.random_projection(768, 96, method=method, rng=0)
            )
        )
        error = missed_share(found, true)
        job = f"10 nearest of 2,000 among 1e5 × 768, {method} projection to 96"
        yield from fastest_first(
            Race(job, ours, error, *peer, None if peer[0] == "faiss" else floor) for peer in peers
        )
        yield Limit("recall", 1 - error, unit="", least=0.95)
    error = search_error(x, at, true)
    yield from fastest_first(Race("the same, exactly", exact, error, *peer) for peer in peers)


@row("F4")
def exact_wide_search() -> Iterator[Race | Limit]:
    x = make_data(100_000, 32)[0]
    at = x[:4000]
    ours, (_, found) = best_time(lambda: ps.nearest_neighbors(x, at, k=10))
    job = "exact 10 nearest of 4,000 among 1e5 × 32", ours, search_error(x, at, found)
    yield from fastest_first(Race(*job, *peer) for peer in time_peers(x, at))
    side = np.arange(len(x))[:, None] % 2
    awkward = {
        **{shape: make_data(*x.shape, shape)[0] for shape in ("lognormal", "clusters", "outlier")},
        "offset of 1.7e9": x + 1.7e9,
        "two groups 1e9 apart": x + 1e9 * side,
        "two locations": x[side[:, 0]],
        "zeros and ones": x.round(),
        "sorted along a line": x + np.arange(len(x))[:, None],
    }
    for name, data in awkward.items():
        time = best_time(lambda data=data: ps.nearest_neighbors(data, data[::25].copy(), k=10))[0]
        yield Limit(f"{name}, against uniform", time / ours, most=4)


@row("F5")
def all_pairs_distortion() -> Iterator[Race]:
    x = make_data(5000, 768)[0]
    z = ps.random_projection(768, 256, rng=0).transform(x)

    def by_matrices() -> tuple[float, float]:
        with np.errstate(invalid="ignore"):
            ratios = euclidean_distances(z, squared=True) / euclidean_distances(x, squared=True)
        return np.nanmin(ratios), np.nanmax(ratios)

    ours, result = best_time(lambda: ps.distortion(x, z))
    peer, peer_result = best_time(by_matrices)
    ratios = pdist(z, "sqeuclidean") / pdist(x, "sqeuclidean")
    true = np.array([ratios.min(), ratios.max()])
    errors = [np.abs(found - true).max() for found in (result, peer_result)]
    job = "distortion of 5,000 × 768 to 256"
    yield Race(job, ours, errors[0], "scikit-learn distance matrices", peer, errors[1])
