"""The random projection as a step of a pipeline."""

from dataclasses import field
from typing import Any, Self

from scipy.sparse import issparse
from sklearn import base
from sklearn.utils import check_array, validation

import pysmooth as ps
from pysmooth._base.arguments import check_choice, check_integer
from pysmooth._base.public import exported_by
from pysmooth._base.types import Auto, Data, ProjectionMethod, Reals
from pysmooth._projections.projection import METHODS
from pysmooth.sklearn._estimator import Estimator, seed_from, with_parameters

# In bytes: the largest dense matrix that `method="auto"` draws for sparse rows.
_LARGEST_MATRIX = 256 << 20


@exported_by("pysmooth.sklearn")
@with_parameters
class RandomProjection(base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, Estimator):
    """Maps dense or sparse rows, (n, d), to X @ M, (n, n_components), for a random matrix M.

    `method`, `workers` and the cost are those of `pysmooth.random_projection`. With
    `n_components="auto"`, `pysmooth.jl_dimension` picks the fewest components that keep all squared
    distances among the fitted rows within 1 ± `eps`, with probability 0.99.

    `method="auto"` is "orthonormal", unless X is sparse and that matrix would pass 256 MiB. Then it
    is "sparse", provided that this too has fewer components than X has columns.

    Examples
    --------
    >>> RandomProjection(eps=0.5, random_state=0).fit_transform(np.eye(30, 1000)).shape
    (30, 141)
    """

    n_components: int | Auto = field(default="auto", kw_only=False)
    eps: float = 0.1
    method: Auto | ProjectionMethod = "auto"
    random_state: Any = None
    workers: int | None = None

    def _components(self, method: str, rows: int, dim: int) -> int:
        if not isinstance(self.n_components, str):
            return check_integer(self.n_components, "n_components", low=1)
        check_choice(self.n_components, "n_components", ("auto",))
        orthogonal = method in ("orthonormal", "hadamard")
        return ps.jl_dimension(max(rows, 2), self.eps, dim=dim if orthogonal else None)

    def fit(self, X: Data, y: Data = None) -> Self:
        """Draw the projection. Only X's shape and whether it is sparse matter; y is ignored."""
        rows, dim = self._validate(X).shape
        check_choice(self.method, "method", ("auto", *METHODS))
        if (method := self.method) == "auto":
            # The first test avoids calling `jl_dimension` with so many columns that it would raise.
            large = issparse(X) and (
                8 * dim > _LARGEST_MATRIX
                or 8 * dim * self._components("orthonormal", rows, dim) > _LARGEST_MATRIX
            )
            sparse = large and self._components("sparse", rows, dim) < dim
            method = "sparse" if sparse else "orthonormal"
        k = self._components(method, rows, dim)
        self.fit_ = ps.random_projection(
            dim, k, method=method, rng=seed_from(self.random_state), workers=self.workers
        )
        self.n_components_ = self._n_features_out = k
        return self

    def transform(self, X: Data) -> Reals:
        """X @ M, which is float32 if X is."""
        X = self._read_queries(X)
        return self.fit_.transform(X)

    def inverse_transform(self, X: Data) -> Reals:
        """The shortest rows, (n, d), that project to those of X."""
        validation.check_is_fitted(self)
        return self.fit_.inverse_transform(check_array(X, accept_sparse="csr"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
