"""A method for plotnine's `geom_smooth`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from pysmooth._base.arguments import check_fraction
from pysmooth._base.public import exported_by
from pysmooth._base.types import Data
from pysmooth.compat._loess import loess


@exported_by("pysmooth.compat")
def plotnine_smooth(
    data: Any, xseq: Data, params: Mapping[str, Any] | None = None, **named: Any
) -> Any:
    """A loess curve with its confidence band, for `geom_smooth(method=plotnine_smooth)`.

    It follows the layer's `span`, `se` and `level`, and the aesthetic `weight`. `method_args` are
    options of `loess`.

    Parameters
    ----------
    data : a pandas frame of one group's `x`, `y` and perhaps `weight`.
    xseq : the queries.
    params, named : the layer's parameters. Some versions of plotnine pass them as a dict, and
        others as keywords.

    Returns
    -------
    A frame of `x` and `y`, and with `se` also of `se`, `ymin` and `ymax`.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"x": np.arange(10.0), "y": np.arange(10.0) ** 2})
    >>> plotnine_smooth(rows, [2.5, 12], {"se": False})
          x       y
    0   2.5    6.25
    1  12.0  144.00
    """
    layer = {"span": 0.75, "se": True, "level": 0.95, "method_args": {}, **(params or {}), **named}
    options = {"span": layer["span"], **layer["method_args"]}
    model = loess(data["x"], data["y"], data.get("weight"), **options)
    prediction = model.predict(xseq, stderror=layer["se"])
    curve = type(data)({"x": np.asarray(xseq), "y": prediction.values})
    if layer["se"]:
        # `confidence` would take a level below one half for its complement.
        quantile = stdtrit(prediction.df, (1 + check_fraction(layer["level"], "level")) / 2)
        curve["se"] = prediction.stderr
        curve["ymin"] = prediction.values - quantile * prediction.stderr
        curve["ymax"] = prediction.values + quantile * prediction.stderr
    return curve
