"""
A neighbour graph
=================

Which handwritten digits look alike? Join each image to its ten nearest, and lay that graph out in a
plane. ``NeighborsTransformer`` makes the graph for any scikit-learn step that takes a precomputed
one. The labels only colour the picture.

Data: 8 × 8 images of digits (Alpaydin and Kaynak, UCI repository), bundled with scikit-learn.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from sklearn.datasets import load_digits
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline

import pysmooth as ps
from pysmooth.sklearn import NeighborsTransformer

images, digits = load_digits(n_class=5, return_X_y=True)

_, nearest = ps.nearest_neighbors(images, k=3, metric="cosine", exclude_self=True)
print(f"{np.mean(digits[nearest[:, 0]] == digits):.1%} are nearest to an image of the same digit")

graph = NeighborsTransformer(n_neighbors=30, metric="cosine")
plane = make_pipeline(graph, Isomap(n_neighbors=30, metric="precomputed")).fit_transform(images)

figure, ax = plt.subplots(layout="constrained")
edges = np.stack([plane.repeat(3, axis=0), plane[nearest.ravel()]], axis=1)
ax.add_collection(LineCollection(list(edges), color="lightgray", linewidth=0.5, zorder=0))
for digit in range(5):
    across, up = plane[digits == digit].T
    ax.scatter(across, up, s=8, label=str(digit))
ax.legend(title="digit", markerscale=2)
ax.set(xticks=[], yticks=[], title="Each image is joined to its three nearest")
plt.show()
