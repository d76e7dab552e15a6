"""Sphinx's settings; `make docs` builds the manual."""

from typing import Any

project = "pysmooth"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_param = napoleon_use_rtype = False
# scikit-learn adds these, with links into its own manual.
autodoc_default_options = {
    "exclude-members": "set_fit_request, set_score_request, set_predict_request, "
    "set_predict_proba_request, set_transform_request, set_inverse_transform_request"
}


def setup(app: Any) -> None:
    def escape_bars(*arguments: Any) -> None:
        """In docstrings, bars are absolute values and not substitutions."""
        lines = arguments[-1]
        lines[:] = [line.replace("|", r"\|") for line in lines]

    app.connect("autodoc-process-docstring", escape_bars)
