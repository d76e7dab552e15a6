"""The R rows of `migrating.py`. They call the `Rscript` on the PATH.

A row whose package is missing says so. Debian has all the packages but np and scam, which CRAN and
conda-forge have.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from migrating_data import AT, PAIR, PAIR_AT, ROWS, Comparison, N, X, Y
from numpy.typing import ArrayLike

import pysmooth as ps

# A row's name, the R code that computes it, and our result.
Row = tuple[str, str, ArrayLike]

PREAMBLE = """
options(np.messages = FALSE)
set.seed(0)
rows <- read.csv("rows.csv", stringsAsFactors = TRUE)
rows$subject <- factor(rows$subject)
attach(rows, warn.conflicts = FALSE)
pair_at <- as.matrix(read.csv("at.csv", header = FALSE))
at <- pair_at[, 1]
pair <- cbind(x, w)
H <- matrix(c(0.01, 0.003, 0.003, 0.008), 2)
reml <- function(...) gam(..., data = rows, method = "REML")
show <- function(package, values) {
  if (!suppressWarnings(suppressMessages(require(package, character.only = TRUE, quietly = TRUE))))
    return(cat("result missing\\n"))
  values <- tryCatch(values, error = function(e) { message(conditionMessage(e)); NaN })
  cat("result", sprintf("%.17g", as.matrix(values)), "\\n")
}
"""
H = np.array([[0.01, 0.003], [0.003, 0.008]])


def base() -> Iterator[Row]:
    ours = ps.lowess(X, Y, span=0.3, iterations=3).predict(np.sort(X))
    yield "lowess, delta=0", "lowess(x, y, 0.3, 3, delta = 0)$y", ours
    yield "lowess, default delta", "lowess(x, y, 0.3, 3)$y", ours
    ours = ps.local_polynomial(PAIR, Y, span=0.5, degree=2).predict()
    loess = "fitted(loess(y ~ x + w, span = 0.5, normalize = FALSE, surface = '{}'))"
    yield "loess, direct", loess.format("direct"), ours
    yield "loess, interpolated", loess.format("interpolate"), ours
    ours = ps.smoothing_spline(X, Y, df=6).predict(AT)
    yield "smooth.spline, df=6", "predict(smooth.spline(x, y, df = 6), at)$y", ours
    ours = ps.smoothing_spline(X, Y).predict(AT)
    yield "smooth.spline, defaults", "predict(smooth.spline(x, y), at)$y", ours
    for rule, name in ("SJ", "sheather-jones"), ("nrd0", "silverman"), ("nrd", "scott"):
        yield f"bw.{rule}", f"bw.{rule}(y)", ps.kernel_density(Y, bandwidth=name).bandwidth
    ours = ps.kernel_density(Y, bandwidth=0.2).pdf(np.linspace(-2, 3, 512))
    yield "density, same bandwidth", "density(y, bw = 0.2, from = -2, to = 3)$y", ours


def kernsmooth() -> Iterator[Row]:
    ours = ps.local_polynomial(X, Y, bandwidth=0.05).predict(np.linspace(X.min(), X.max(), 401))
    yield "locpoly", "locpoly(x, y, degree = 1, bandwidth = 0.05)$y", ours
    ours = ps.local_polynomial(X, Y, bandwidth="plugin").bandwidth
    yield "dpill", "dpill(x, y)", ours


def mgcv() -> Iterator[Row]:
    def additive(columns: str, response: str, **options: object) -> ps.AdditiveFit:
        return ps.additive_model(ROWS[columns.split()], ROWS[response], **options)

    def gam(model: str, fit: ps.AdditiveFit) -> Row:
        return f"gam({model})", f"fitted(reml({model}))", fit.predict()

    yield gam("y ~ s(x)", ps.smoothing_spline(X, Y))
    fit = additive("x w", "y")
    yield gam("y ~ s(x) + s(w)", fit)
    two = "reml(y ~ s(x) + s(w))"
    yield "gam: terms", f"t(predict({two}, type = 'terms'))", fit.effects()
    errors = fit.interval().standard_error
    yield "gam: mean standard error", f"mean(predict({two}, se.fit = TRUE)$se.fit)", errors.mean()
    yield "gam: degrees of freedom", f"anova({two})$edf", fit.tests()["df"]
    yield "gam: concurvity", f"concurvity({two})['observed', -1]", fit.tests()["concurvity"]
    yield gam("y ~ s(x) + w + group", additive("x w group", "y", linear="w"))
    yield gam("y ~ te(x, w)", additive("x w", "y", interactions=[("x", "w")]))
    by_group = additive("x group", "y", interactions=[("x", "group")])
    yield gam("y ~ group + s(x, by = group)", by_group)
    cycle = "fitted(reml(y ~ s(x, bs = 'cc'), knots = list(x = c(0, 1))))"
    yield "gam, bs='cc'", cycle, additive("x", "y", period=1).predict()
    serial = "fitted(bam(series ~ s(time), data = rows, rho = 0.5))"
    yield "bam, rho", serial, additive("time", "series", noise="serial").predict()
    rates = additive("x", "count", family="poisson", exposure=ROWS.exposure).predict()
    offset = "fitted(reml(count ~ s(x) + offset(log(exposure)), family = poisson)) / exposure"
    yield "gam, poisson with an offset", offset, rates
    shares = additive("x", "successes", family="binomial", trials=np.full(N, 10)).predict()
    trials = "fitted(reml(cbind(successes, 10 - successes) ~ s(x), family = binomial))"
    yield "gam, binomial trials", trials, shares
    fit = additive("x", "spread_count", family="negative_binomial")
    yield gam("spread_count ~ s(x), family = nb", fit)
    yield gam("loss ~ s(x), family = tw", additive("x", "loss", family="tweedie"))
    fit = additive("x subject", "repeated", random=["subject"])
    yield gam("repeated ~ s(x) + s(subject, bs = 're')", fit)
    ours = ps.varying_coefficients(X, ROWS.varying, ROWS.z).predict()
    yield "gam, by a number", "fitted(reml(varying ~ s(x) + s(x, by = z)))", ours


def lme4() -> Iterator[Row]:
    columns = ROWS[["x", "subject"]]
    for term, random in ("1 | subject", "subject"), ("x | subject", ("subject", "x")):
        fit = ps.additive_model(columns, ROWS.repeated, linear="x", random=[random])
        model = f"lmer(repeated ~ x + ({term}), rows)"
        yield f"lmer({term})", f"fitted({model})", fit.predict()
        yield f"lmer({term}): slope's error", f"sqrt(vcov({model})[2, 2])", fit.linear["x"][1]
    fit = ps.additive_model(
        columns, ROWS["count"], family="poisson", linear="x", random=["subject"], dispersion=1
    )
    yield "glmer, poisson", "fitted(glmer(count ~ x + (1 | subject), rows, poisson))", fit.predict()


def locfit() -> Iterator[Row]:
    def exact(model: str) -> str:
        """locfit at the queries themselves, where by default it interpolates."""
        return f"predict(locfit({model}, ev = at), where = 'ev')"

    fit = ps.local_polynomial(X, Y, span=0.3, degree=2)
    yield "locfit, nn", exact("y ~ lp(x, nn = 0.3)"), fit.predict(AT)
    yield "locfit, nn, interpolated", "predict(locfit(y ~ lp(x, nn = 0.3)), at)", fit.predict(AT)
    yield "locfit, deriv", exact("y ~ lp(x, nn = 0.3), deriv = 1"), fit.gradient(AT)
    slopes = "predict(locfit(y ~ lp(x, nn = 0.3), deriv = 1), at)"
    yield "locfit, deriv, interpolated", slopes, fit.gradient(AT)
    band = fit.interval(np.linspace(X.min(), X.max(), 20), simultaneous=True)
    scb = "with(scb(y ~ lp(x, nn = 0.3), ev = lfgrid(20)), mean(upper - lower))"
    yield "scb: mean width", scb, np.mean(band.upper - band.lower)

    window = "lp(x, h = 0.25, nn = 0, deg = 1), kern = 'gauss'"
    yield (
        "locfit, gauss",
        exact(f"y ~ {window}"),
        ps.local_polynomial(X, Y, bandwidth=0.1).predict(AT),
    )
    trials = np.full(N, 10)
    for response, family, theirs, ours in [
        ("event", "binomial", "", {}),
        ("successes", "binomial", ", weights = rep(10, length(x))", {"trials": trials}),
        ("count", "poisson", ", base = log(exposure)", {"exposure": ROWS.exposure}),
        ("amount", "gamma", "", {}),
    ]:
        model = f"{response} ~ {window}, family = '{family}'{theirs}"
        fit = ps.local_likelihood(X, ROWS[response], family=family, bandwidth=0.1, **ours)
        yield f"locfit, {family}, {response}", exact(model), fit.predict(AT)
    fit = ps.local_likelihood(X, ROWS["count"], family="poisson", bandwidth=0.1)
    slopes = exact(f"count ~ {window}, family = 'poisson', deriv = 1")
    yield "locfit, poisson, deriv", slopes, fit.gradient(AT)
    yield "locfit, poisson, deriv: link scale", slopes, fit.gradient(AT) / fit.predict(AT)

    for span in 0.2, 0.7:
        fit = ps.local_polynomial(2 * np.pi * X, Y, span=span, degree=2, period=2 * np.pi)
        angles = f"locfit(y ~ ang(2 * pi * x, nn = {span}), ev = 2 * pi * at)"
        yield (
            f"locfit, ang, nn={span}",
            f"predict({angles}, where = 'ev')",
            fit.predict(2 * np.pi * AT),
        )


def quantreg() -> Iterator[Row]:
    ours = ps.local_quantile(X, Y, q=0.25, bandwidth=0.1).predict(np.linspace(X.min(), X.max(), 50))
    yield "lprq", "lprq(x, y, 0.1, 0.25)$fv", ours
    ours = ps.local_quantile(X, Y, q=0.25).predict()
    yield "rq on a spline", "fitted(rq(y ~ splines::bs(x, 6), tau = 0.25))", ours
    levels = [0.45, 0.5, 0.55]
    ours = ps.local_quantile(X, Y, q=levels, bandwidth=0.03).predict(
        np.linspace(X.min(), X.max(), 50)
    )
    curves = "sapply(c(0.45, 0.5, 0.55), function(tau) lprq(x, y, 0.03, tau)$fv)"
    yield "lprq at several levels, sorted", f"apply({curves}, 1, sort)", ours


def ks() -> Iterator[Row]:
    fit = ps.kernel_density(PAIR, bandwidth=np.linalg.cholesky(H))
    exact = "(pair, H, eval.points = pair_at, binned = FALSE"
    yield "kde, eval.points", f"kde{exact})$estimate", fit.pdf(PAIR_AT)
    yield "kde, predict", "predict(kde(pair, H), x = pair_at)", fit.pdf(PAIR_AT)
    ours = ps.kernel_density(PAIR).pdf(PAIR_AT)
    yield "kde, defaults", "predict(kde(pair), x = pair_at)", ours
    draws = "apply(rkde(5000, kde(pair, H)), 2, sd)"
    yield "rkde: spread", draws, fit.sample(5000, rng=0).std(axis=0)
    contour = "contourLevels(kde(pair, H), cont = 95{})"
    yield "contourLevels: height", contour.format(""), fit.height(0.95)
    level = np.quantile(fit.pdf(), 0.05)
    yield "contourLevels: quantile", contour.format(""), level
    yield "contourLevels: quantile, approx=FALSE", contour.format(", approx = FALSE"), level
    yield "kdde", f"t(kdde{exact}, deriv.order = 1)$estimate)", fit.gradient(PAIR_AT)
    modes = "kms(pair, H = H, merge = FALSE)$mode"
    highest = f"kde(pair, H, eval.points = {modes}, binned = FALSE)"
    yield (
        "kms: highest mode",
        f"with({highest}, eval.points[which.max(estimate), ])",
        fit.modes()[0],
    )
    ours = ps.kernel_density(PAIR, bandwidth="adaptive").pdf(PAIR_AT)
    yield "kde.sp", "predict(kde.sp(pair, gridsize = c(51, 51)), x = pair_at)", ours
    ours = ps.plugin_classifier(PAIR, ROWS.event, ps.kernel_density).predict() == ROWS.event
    yield (
        "kda: accuracy",
        "mean(kda(pair, factor(event))$x.group.estimate == event)",
        ours.mean(),
    )


def scam() -> Iterator[Row]:
    for basis, direction, sign in ("mpi", "increasing", 1), ("mpd", "decreasing", -1):
        ours = ps.additive_model(ROWS[["x", "w"]], sign * ROWS.rising, monotone={"x": direction})
        model = f"scam(I({sign} * rising) ~ s(x, bs = '{basis}') + s(w), data = rows)"
        yield f"scam, bs='{basis}'", f"fitted({model})", ours.predict()


def np_package() -> Iterator[Row]:
    for kind, degree in ("lc", 0), ("ll", 1):
        fit = ps.local_polynomial(X, Y, degree=degree, bandwidth="cv")
        searched = f"npreg(y ~ x, regtype = '{kind}')"
        yield f"npreg, {kind}", f"fitted({searched})", fit.predict()
        yield f"npreg, {kind}: bandwidth", f"{searched}$bw", fit.bandwidth

        def given(columns: str, options: str, kind: str = kind) -> str:
            model = f"y ~ {columns}, regtype = '{kind}', bandwidth.compute = FALSE, {options}"
            return f"fitted(npreg(npregbw({model})))"

        ours = ps.local_polynomial(PAIR, Y, degree=degree, bandwidth=[0.1, 0.2]).predict()
        yield f"npreg, {kind}, two columns", given("x + w", "bws = c(0.1, 0.2)"), ours
        fit = ps.local_polynomial(
            X, Y, degree=degree, bandwidth=0.1 * 5**0.5, kernel="epanechnikov"
        )
        theirs = given("x", "bws = 0.1, ckertype = 'epanechnikov'")
        yield f"npreg, {kind}, epanechnikov", theirs, fit.predict()
        for column, kernel, factor in [
            ("factor(level)", "ukertype = 'liracine'", 0.3),
            ("factor(level)", "ukertype = 'aitchisonaitken'", 0.3 / (2 * 0.7)),
            ("ordered(level)", "okertype = 'liracine'", 0.3),
            ("ordered(level^2)", "okertype = 'liracine'", 0.3),
            ("ordered(level)", "okertype = 'wangvanryzin'", 0.3),
        ]:
            levels = pd.Categorical(ROWS.group, ordered=column.startswith("ordered"))
            frame = ROWS[["x"]].assign(level=levels)
            fit = ps.local_polynomial(frame, Y, degree=degree, bandwidth=[0.1, factor])
            theirs = given(f"x + {column}", f"bws = c(0.1, 0.3), {kernel}")
            yield f"npreg, {kind}, {column}, {kernel}", theirs, fit.predict()

    fit = ps.kernel_density(PAIR, bandwidth="cv")
    yield "npudens", "fitted(npudens(~ x + w))", fit.pdf()
    yield "npudens: bandwidth", "npudensbw(~ x + w)$bw", fit.bandwidth
    ours = ps.kernel_density(PAIR, bandwidth=[0.1, 0.2]).pdf()
    yield "npudens, same bandwidth", "fitted(npudens(tdat = pair, bws = c(0.1, 0.2)))", ours
    fit = ps.varying_coefficients(X, ROWS.varying, ROWS.z, bandwidth=0.1)
    theirs = (
        "npscoef(npscoefbw(varying ~ z | x, bws = 0.1, bandwidth.compute = FALSE), betas = TRUE)"
    )
    yield "npscoef, same bandwidth", f"t(coef({theirs}))", fit.coefficients()
    fit = ps.varying_coefficients(X, ROWS.varying, ROWS.z)
    yield "npscoef", "fitted(npscoef(npscoefbw(varying ~ z | x)))", fit.predict()
    yield "npscoef: bandwidth", "npscoefbw(varying ~ z | x)$bw", fit.bandwidth


PACKAGES = {
    "stats": base,
    "KernSmooth": kernsmooth,
    "mgcv": mgcv,
    "lme4": lme4,
    "locfit": locfit,
    "quantreg": quantreg,
    "ks": ks,
    "scam": scam,
    "np": np_package,
}


def with_r() -> Iterator[Comparison]:
    """Runs every row in one R process."""
    rows = [(package, *row) for package, make_rows in PACKAGES.items() for row in make_rows()]
    with tempfile.TemporaryDirectory() as folder:
        ROWS.to_csv(Path(folder, "rows.csv"), index=False)
        np.savetxt(Path(folder, "at.csv"), PAIR_AT, delimiter=",")
        calls = [f"show('{package}', {code})" for package, _, code, _ in rows]
        Path(folder, "job.R").write_text(PREAMBLE + "\n".join(calls))
        job = subprocess.run(
            ["Rscript", "job.R"], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
        )
    results = [line.split()[1:] for line in job.stdout.splitlines() if line.startswith("result")]
    for (package, name, _, ours), theirs in zip(rows, results, strict=True):
        if theirs == ["missing"]:
            yield name, f"not run: R lacks the package {package}", ours
        else:
            yield name, np.array(theirs, float), ours
