"""The other packages' own tests pass on `pysmooth.compat`, but for the differences listed here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

DELTA = "it expects the straight lines that delta draws between the fitted rows"
INTERPOLATED = "it expects the interpolated surface, or approximate statistics"
SCRAMBLED = "it expects the interpolated surface of scrambled columns"
PARAMETRIC = "parametric and drop_square are refused"
EXTRAPOLATED = "it expects an error for a query beyond the rows"
DIFFERENCES = {
    "scipy": {},
    "statsmodels": {"test_delta_rdef": DELTA, "test_delta_1": DELTA},
    "skmisc": {
        "test_1dbasic": INTERPOLATED,
        "test_1dbasic_alt": INTERPOLATED,
        "test_1dpredict": INTERPOLATED,
        "test_1dpredict_2": INTERPOLATED,
        "test_anova": INTERPOLATED,
        "test_2dbasic": SCRAMBLED,
        "test_2d_pred_nostderr": SCRAMBLED,
        "test_2d_pred_stderr": SCRAMBLED,
        "test_2d_pred_confinv": SCRAMBLED,
        "test_2d_modflags": PARAMETRIC,
        "test_2d_modfamily": PARAMETRIC,
        "test_2d_modnormalize": PARAMETRIC,
        "test_failures": EXTRAPOLATED,
    },
}
# How a test must fail for its reason to be the true one.
SYMPTOMS = {PARAMETRIC: "parametric is not supported", EXTRAPOLATED: "DID NOT RAISE"}
# Every supported version has at least so many others, so a suite that did not run cannot pass.
LEAST_PASSED = {"scipy": 40, "statsmodels": 12, "skmisc": 1}


@pytest.mark.unsanitized
def test_only_the_listed_tests_fail():
    script = Path(__file__).parents[1] / "reference" / "peer_suites.py"
    report = subprocess.check_output([sys.executable, script], text=True)
    suites = json.loads(report.splitlines()[-1])
    for package, expected in DIFFERENCES.items():
        outcomes = suites[package]
        assert list(outcomes.values()).count("passed") >= LEAST_PASSED[package], report
        for name, outcome in outcomes.items():
            if name in expected:
                assert SYMPTOMS.get(expected[name], "not almost equal") in outcome, (package, name)
            else:
                assert outcome in ("passed", "skipped"), (package, name)
