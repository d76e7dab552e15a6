"""Plug-in classifiers beside a tuned KNeighborsClassifier, on scikit-learn's bundled data.

python bench/classifier_accuracy.py [--splits 20] [--data iris wine] [--estimators default]

Each split holds out a stratified 30%. Everything runs on one thread, and times are CPU time.
"""

import argparse
import functools
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import pysmooth as ps

DATA = ("iris", "wine", "breast_cancer", "digits")
# Both sides can give a true class 0, whose log loss would be infinite.
LEAST_PROBABILITY = 1e-15


def tuned_neighbors(x: np.ndarray, labels: np.ndarray) -> Any:
    """Five-fold cross-validation picks k, the weighting and whether to standardise."""
    steps = Pipeline([("scale", None), ("knn", KNeighborsClassifier())])
    grid = {
        "scale": [None, StandardScaler()],
        "knn__n_neighbors": [1, 3, 5, 7, 11, 15, 21, 31],
        "knn__weights": ["uniform", "distance"],
    }
    return GridSearchCV(steps, grid).fit(x, labels)


def plug_in(estimator: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(ps.plugin_classifier, estimator=estimator)


ESTIMATORS = {
    "sklearn": tuned_neighbors,
    "default": ps.plugin_classifier,
    "kernel_density": plug_in(ps.kernel_density),
    "knn_regression": plug_in(ps.knn_regression),
    "histogram_regression": plug_in(ps.histogram_regression),
    "local_polynomial": plug_in(ps.local_polynomial),
    "local_likelihood": plug_in(ps.local_likelihood),
    "lowess": plug_in(functools.partial(ps.lowess, iterations=0)),
}


def measure(fit: Callable[..., Any], x: np.ndarray, labels: np.ndarray, splits: int) -> np.ndarray:
    """Accuracy, log loss and seconds to fit and predict, each averaged over the splits."""
    results = []
    splitter = StratifiedShuffleSplit(splits, test_size=0.3, random_state=0)
    for train, test in splitter.split(x, labels):
        start = time.process_time()
        probabilities = fit(x[train], labels[train]).predict_proba(x[test])
        seconds = time.process_time() - start
        of_truth = np.maximum(probabilities[np.arange(len(test)), labels[test]], LEAST_PROBABILITY)
        accuracy = np.mean(probabilities.argmax(axis=1) == labels[test])
        results.append((accuracy, -np.log(of_truth).mean(), seconds))
    return np.mean(results, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--estimators", nargs="+", choices=ESTIMATORS, default=ESTIMATORS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ps.SmoothingWarning)
    print("| Data | Estimator | Accuracy, % | Log loss | Seconds |\n|---|---|---|---|---|")
    for data in arguments.data:
        x, labels = getattr(datasets, f"load_{data}")(return_X_y=True)
        for name in arguments.estimators:
            accuracy, loss, seconds = measure(ESTIMATORS[name], x, labels, arguments.splits)
            row = f"| {data} | {name} | {100 * accuracy:.1f} | {loss:.3f} | {seconds:.3g} |"
            print(row, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
