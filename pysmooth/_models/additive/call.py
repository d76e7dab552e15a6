"""The arguments that both spline functions take, in memory and on Dask, apart from their terms."""

from typing import Any, NamedTuple

from pysmooth._base.progress import Settings, check_settings
from pysmooth._base.types import Data
from pysmooth._data.description import Description
from pysmooth._models.additive.assumptions import Assumptions, read_assumptions
from pysmooth._noise.families import check_sizes


class Call(NamedTuple):
    # The function's name.
    estimator: str
    x: Data
    y: Data
    # The other arguments that have an entry for each row, by name, if they were given.
    by_row: dict[str, Data]
    description: Description
    nan_policy: str
    assumptions: Assumptions
    settings: Settings

    @property
    def plots_mean(self) -> bool:
        """Whether the fit's plot shows the mean, and not each term's effect."""
        return self.estimator == "smoothing_spline"


def read_call(estimator: str, arguments: dict[str, Any]) -> Call:
    """Check what can be checked without the rows. `arguments` are the function's `locals()`."""
    settings, family = (
        check_settings(arguments["workers"], arguments["progress"]),
        arguments["family"],
    )
    assumptions = read_assumptions(family, arguments["noise"], arguments["dispersion"])
    check_sizes(family, trials=arguments["trials"], exposure=arguments["exposure"])
    names = "trials", "exposure", "weights", "clusters", "by"
    by_row = {name: arguments[name] for name in names if arguments[name] is not None}
    description = Description(
        arguments["period"],
        categorical=arguments["categorical"],
        as_declared=True,
        with_outcomes=family == "binomial" and "trials" not in by_row,
    )
    x, y, nan_policy = arguments["x"], arguments["y"], arguments["nan_policy"]
    return Call(estimator, x, y, by_row, description, nan_policy, assumptions, settings)
