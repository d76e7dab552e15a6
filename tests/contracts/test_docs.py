"""The manual's examples run and give what it says. `make docs` checks the reference."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from reference.public_names import EXPORTS, MEMBERS
from speed_chart import read_races

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```python\n(.*?)```", re.DOTALL | re.MULTILINE)
TEXTS = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
PAGES = {page: "\n".join(code) for page, text in TEXTS.items() if (code := BLOCK.findall(text))}
SCRIPTS = sorted(path.name for path in (ROOT / "examples").glob("*.py"))

# What each script's text or picture claims, from the names that it leaves behind.
CLAIMS = {
    "additive_effects.py": lambda s: s.fit.linear["central air[Y]"][0] > 0,
    "centile_chart.py": lambda s: np.ptp(s.chart.predict(1)) > np.ptp(s.chart.predict(12)),
    "climate_field.py": lambda s: s.error < 0.15 and s.filled.where(s.land).count() < s.land.sum(),
    "daily_cycle.py": lambda s: np.allclose(s.fits.predict([0]), s.fits.predict([24])),
    "discontinuity.py": lambda s: 40 < s.jump < 50 and s.error < 5,
    "dose_response.py": lambda s: 24 < s.enough < 30,
    "fast_rates.py": lambda s: s.slope < -0.5,
    "flights.py": lambda s: len(s.fitted) == 328_521 and Path("flights.png").is_file(),
    "geographic_regression.py": lambda s: 30 < min(s.slopes) < max(s.slopes) / 2 < 100,
    "hot_spots.py": lambda s: np.isclose(s.fit.pdf([-20, 181]), s.fit.pdf([-20, -179]), atol=0),
    "live_metric.py": lambda s: s.median[s.calm].max() < 60 < s.mean[s.calm].max(),
    "neighbor_graph.py": lambda s: np.mean(s.digits[s.nearest[:, 0]] == s.digits) > 0.99,
    "odds_ratio.py": lambda s: s.table.lower[0] == 1 and 5 < s.table["odds ratio"].iloc[-1] < 8,
    "rates.py": lambda s: s.fit.aic < s.poisson.aic - 100,
    "subject_effects.py": lambda s: np.allclose(
        s.fit.predict({"Days": [0, 1]}), [251.405, 261.872]
    ),
    "two_curves.py": lambda s: s.p_value < 1e-3 and s.gap.center[-1] < s.gap.center[0] < 0,
    # Bates and Watts' least-squares estimates.
    "posterior.py": lambda s: np.allclose(np.median(s.draws[:, :2], 0), [212.7, 0.0641], 0.03),
    "repeated_measures.py": lambda s: all(
        s.honest.interval([10]).standard_error > s.naive.interval([10]).standard_error
    ),
    "shipping_a_table.py": lambda s: np.allclose(s.price(s.carats), s.fit.predict(s.carats), 0, 2),
    "spectrum_derivative.py": lambda s: s.before < 0.6 and s.after > 0.9,
    "trend.py": lambda s: all(s.slope.lower[s.year.between(1980, 2005)] > 0),
}


@pytest.fixture
def offscreen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    yield
    plt.close("all")


def test_the_pages_and_scripts_are_found():
    assert "README.md" in PAGES and len(PAGES) >= 10
    assert sorted(CLAIMS) == SCRIPTS


@pytest.mark.parametrize("page", PAGES)
def test_pages_run(page, rng, offscreen, capsys):
    """A page's blocks run in order, as one program. Any exception or warning is a failure."""
    # docs/large-data.md reads a file of the reader's own.
    flights = np.c_[rng.uniform(5, 23, 1000), rng.exponential(10, 1000)]
    np.savetxt("flights.csv", flights, delimiter=",", header="hour,delay", comments="")
    exec(compile(PAGES[page], page, "exec"), {})
    # A comment on the line after a print is its output.
    promised = re.findall(r"^print\(.*\n# (.*)", PAGES[page], re.MULTILINE)
    printed = capsys.readouterr().out.splitlines()
    assert [line for line in promised if line not in printed] == []


@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts_draw_what_they_claim(script, offscreen):
    names = runpy.run_path(str(ROOT / "examples" / script))
    assert any(ax.has_data() for ax in plt.gcf().axes)
    assert CLAIMS[script](SimpleNamespace(**names))


def test_the_readme_lists_every_page():
    # In a release, the links begin with the repository's address.
    linked = set(re.findall(r"\]\([^)]*?(docs/[\w-]+\.md)", TEXTS["README.md"]))
    assert linked == set(TEXTS) - {"README.md", "docs/index.md"}


def test_the_readme_quotes_the_performance_page():
    measured = {(r.seconds, r.peer, r.ratio) for r in read_races(TEXTS["docs/performance.md"])}
    quoted = re.findall(r"\| ([\d.]+) \| (.*) \| ([\d.]+) \|", TEXTS["README.md"])
    assert quoted
    assert {(s, peer.replace("`", ""), float(ratio)) for s, peer, ratio in quoted} <= measured


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in (EXPORTS | MEMBERS).items() if not thing.__doc__] == []
