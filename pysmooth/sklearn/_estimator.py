"""The base class of the estimators, which turns scikit-learn's calls into pysmooth's."""

import dataclasses
import inspect
import numbers
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, get_tags, validation

from pysmooth._base.types import Data, Floats
from pysmooth._data.containers import NamedColumns
from pysmooth.sklearn._inputs import has_categories_or_times, incomplete_rows, require_complete

Class = TypeVar("Class")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def with_parameters(cls: type[Class]) -> type[Class]:
    """Give a class the `__init__` that scikit-learn requires, which only stores its arguments.

    The annotated attributes, inherited ones included, become keyword parameters. Their defaults
    stay on the class, where an estimator that was pickled without a parameter finds it.
    """
    return dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)


def seed_from(random_state: Any) -> Any:
    return check_random_state(random_state).randint(2**31 - 1, size=4)


class Estimator(BaseEstimator):
    """A subclass declares its parameters with `with_parameters`, and stores its fit as `fit_`."""

    # Whether X goes to pysmooth unconverted, because its columns may hold times or categories.
    _as_given = False

    def _options(self, *functions: Any) -> dict[str, Any]:
        """The parameters to pass on to the functions.

        The `get_params` of a user's subclass lacks the parameters that it fixes in
        `super().__init__`, and may have others. Those are passed on if a function takes them.
        """
        ours: Any = next(cls for cls in type(self).__mro__ if cls.__module__ == __package__)
        taken = {name for f in functions if callable(f) for name in inspect.signature(f).parameters}
        names = [field.name for field in dataclasses.fields(ours)]
        names += sorted(taken & self.get_params(deep=False).keys())
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    def _validate(self, X: Data, y: Data = "no_validation", **checks: Any) -> Any:
        if issparse(X) and get_tags(self).input_tags.sparse:
            checks["accept_sparse"] = "csr"
        return validation.validate_data(self, X, y, skip_check_array=self._as_given, **checks)

    def _omits_missing(self) -> bool:
        """A user's subclass may add the functions' `nan_policy` as a parameter."""
        return bool(getattr(self, "nan_policy", "raise") == "omit")

    # Whether a pandas categorical of numbers is a category.
    _as_declared = False

    def _read_rows(
        self, X: Data, y: Data, weights: Data, clusters: Data = None, **checks: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        """X with its column names, y, and the options that have a value for each row."""
        described = (getattr(self, name, None) is not None for name in ("period", "categorical"))
        if any(described):
            self._as_given = np.ndim(X) == 2
        else:
            self._as_given = has_categories_or_times(X, self._as_declared)
        if get_tags(self).target_tags.required:
            X, y = self._validate(X, y, **checks)
        else:
            X, y = self._validate(X, **checks), None
        if isinstance(weights, numbers.Number) or getattr(weights, "ndim", 1) == 0:
            weights = np.full(np.shape(X)[0], weights)
        if not self._omits_missing():
            unchecked = {"X": X, "y": y} if self._as_given else {}
            for name, value in (
                unchecked | {"sample_weight": weights, "clusters": clusters}
            ).items():
                require_complete(value, name)
        if not self._as_given and hasattr(self, "feature_names_in_"):
            X = NamedColumns.of_matrix(self.feature_names_in_, X)
        return X, y, {"weights": weights} | ({} if clusters is None else {"clusters": clusters})

    def _counted_weights(self, X: Data, y: Data, weights: Data) -> Floats:
        """Each row's weight as a number, which is zero if the fit omits the row."""
        counted = np.ones(len(y)) if weights is None else np.array(weights, dtype=float).ravel()
        validation.check_consistent_length(y, counted)
        if self._omits_missing():
            counted[np.isnan(counted)] = 0
            if self._as_given:
                counted[incomplete_rows(X, "X") | incomplete_rows(y, "y")] = 0
        return counted

    def _read_queries(self, X: Data) -> Any:
        validation.check_is_fitted(self)
        X = self._validate(X, reset=False)
        if self._as_given:
            require_complete(X, "X")
        return X
