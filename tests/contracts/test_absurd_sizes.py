"""Sizes that no machine could serve are refused by name, before any long work and within 2 GB."""

import pytest
from reference.processes import linux_only, run_script

pytestmark = [linux_only, pytest.mark.unsanitized]

# Each call, with words of its refusal. One that started its work would run for hours.
CALLS = {
    # Levels.
    "ps.additive_model(levels, y, categorical=[1])": "100,000 of them in 'x1'",
    "ps.kernel_density(levels, categorical=[1], bandwidth=[1, 1]).plot()": "combinations of levels",
    "ps.kernel_regression(wide.round(), y[:50], categorical=range(2000))": "2,000 categories",
    "ps.plugin_classifier(x, rows // 2, ps.local_likelihood)": "100,000 classes",
    "ps.smoothing_spline(levels, y, categorical=[1])": "500,000 coefficients",
    "ps.additive_model(np.c_[levels, rows % 50_000], y, random=[1, 2])": "50,000",
    # Groups.
    "ps.local_polynomial(x, y, by=rows)": "groups of one row",
    "ps.kernel_density(x, by=x)": "groups of one row",
    "ps.local_quantile(many, many, by=np.arange(len(many)) // 2)": "fits of 2,000,000 groups",
    "ps.lowess(x, y, by=rows // 200).interval(x)": "results would take",
    "ps.lowess(x, y, by=rows // 10).plot()": "overlay 10,000 groups",
    "ps.kernel_density(x, by=rows // 200, bandwidth=1).sample(10**6)": "results would take",
    "ps.lowess(x, y, by=rows // 200).to_frame(x)": "results would take",
    # Terms.
    "ps.local_likelihood(wide[:, :30], x[:50], family='gamma', degree=5)": "324632 terms",
    "ps.local_quantile(wide[:, :30], y[:50], degree=5)": "324632 terms",
    "ps.additive_model(wide, y[:50])": "2,000 columns",
    "ps.additive_model(rng.random((20_000, 1000)), y[:20_000])": "1,000 terms",
    "ps.varying_coefficients(x[:50], y[:50], wide)": "2001 regressors",
    "ps.varying_coefficients(x, y, rng.random((len(x), 63)))": "products of 64 regressors",
    # Quantiles and contours.
    "ps.local_quantile(x, y, q=many)": "q has 4,000,000 entries",
    "ps.local_quantile(x, y, q=x[:9999], bandwidth=1).predict()": "values would take",
    "ps.local_quantile(x, y, q=x[:999], bandwidth=1, by=rows % 9).predict(x)": "results would take",
    "ps.kernel_density(x).height(many)": "mass has 4,000,000 entries",
    "ps.kernel_density(wide[:, :2]).plot(mass=x)": "mass has 200,000 entries",
    # Cycles, responses and neighbours.
    "ps.local_polynomial(wide[:, :25], y[:50], period=1, bandwidth=1).predict()": "25 columns",
    "ps.kernel_density(wide[:, :25], period=1).pdf()": "25 columns",
    "ps.local_polynomial(x[:50], wide, bandwidth=1).predict(many)": "values would take",
    "ps.nearest_neighbors(csr_array(levels), k=100_000)": "neighbours would take",
    # Arrays.
    "ps.smooth(np.broadcast_to(x, (len(x), len(x))), bandwidth=1)": "results would take",
    "ps.smooth(np.broadcast_to(1.0, 3 * 10**9), bandwidth=1)": "limit is 2,000,000,000",
    "ps.smooth(np.broadcast_to(x[:4000], (4000, 4000)), axis=(0, 1))": "a search among",
}


def test_absurd_sizes_are_refused():
    output = run_script(f"""
        import resource
        from scipy.sparse import csr_array
        x, y, rows = rng.random(200_000), rng.normal(size=200_000), np.arange(200_000)
        levels, wide, many = np.c_[x, rows // 2], rng.random((50, 2000)), rng.random(4_000_000)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, used + 2**31))
        for call in {list(CALLS)}:
            try:
                print("accepted", type(eval(call)))
            except (ValueError, MemoryError) as error:
                print(error)
    """)
    for (call, words), message in zip(CALLS.items(), output.splitlines(), strict=True):
        assert words in message, call
