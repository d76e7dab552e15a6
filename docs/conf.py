"""Sphinx's settings; `make docs` builds the manual."""

import re
import runpy
from pathlib import Path
from typing import Any

from sphinx.util import logging
from sphinx_gallery.sorting import ExplicitOrder

ROOT = Path(__file__).parents[1]

project = html_title = "pysmooth"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
html_show_copyright = False
templates_path = exclude_patterns = ["templates"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_param = napoleon_use_rtype = False
autodoc_default_options = {
    "members": True,
    # What a class inherits from these is left out.
    "inherited-members": "tuple, BaseException, BaseEstimator, RegressorMixin, ClassifierMixin, "
    "DensityMixin, TransformerMixin, ClassNamePrefixFeaturesOutMixin, _SetOutputMixin, "
    "_MetadataRequester, gaussian_kde",
    # scikit-learn adds these, with links into its own manual.
    "exclude-members": "set_fit_request, set_score_request, set_predict_request, "
    "set_predict_proba_request, set_transform_request, set_inverse_transform_request",
}

GALLERY = [
    "trend.py",
    "daily_cycle.py",
    "repeated_measures.py",
    "dose_response.py",
    "centile_chart.py",
    "discontinuity.py",
    "spectrum_derivative.py",
    "climate_field.py",
    "live_metric.py",
    "additive_effects.py",
    "odds_ratio.py",
    "two_curves.py",
    "subject_effects.py",
    "rates.py",
    "geographic_regression.py",
    "hot_spots.py",
    "posterior.py",
    "neighbor_graph.py",
    "shipping_a_table.py",
    "fast_rates.py",
]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    # That one is `make demo`, which saves a file.
    "ignore_pattern": r"flights\.py",
    "within_subsection_order": ExplicitOrder(GALLERY),
    # An unchanged script draws another picture once the library has changed.
    "run_stale_examples": True,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "capture_repr": (),
    "download_all_examples": False,
    "show_signature": False,
}


def escape_bars(*arguments: Any) -> None:
    """In docstrings, bars are absolute values and not substitutions."""
    lines = arguments[-1]
    lines[:] = [line.replace("|", r"\|") for line in lines]


def link_to_gallery(app: Any, page: str, source: list[str]) -> None:
    """A link to a script works in the repository. In the manual it leads to the script's page."""
    source[0] = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](gallery/\1.rst)", source[0])
    source[0] = source[0].replace("](../examples)", "](gallery/index.rst)")


def check_reference(app: Any, environment: Any) -> None:
    public = runpy.run_path(str(ROOT / "tests" / "reference" / "public_names.py"))
    entries = environment.get_domain("py").objects
    if missing := {*public["EXPORTS"], *public["MEMBERS"]} - set(entries):
        logging.getLogger(__name__).warning(f"the reference lacks {', '.join(sorted(missing))}")


def setup(app: Any) -> None:
    app.connect("autodoc-process-docstring", escape_bars)
    app.connect("source-read", link_to_gallery)
    app.connect("env-updated", check_reference)
