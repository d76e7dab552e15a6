# cython: language_level=3, boundscheck=False, wraparound=False
"""A point cloud that calls pysmooth's compiled interface without the GIL."""

cimport pysmooth
from libc.stdint cimport int64_t

import numpy as np

pysmooth.import_pysmooth()


cdef class Cloud:
    cdef pysmooth.Index* index
    cdef int dim

    def __cinit__(
        self,
        const double[:, ::1] x not None,
        const double[::1] values=None,
        pysmooth.Metric metric=pysmooth.EUCLIDEAN,
    ):
        if values is not None and values.shape[0] != x.shape[0]:
            raise ValueError("values must have one entry for each row of x")
        cdef const double* first = <const double*>NULL if values is None else &values[0]
        self.dim = x.shape[1]
        with nogil:
            if metric == pysmooth.EUCLIDEAN:
                self.index = pysmooth.index_new(&x[0, 0], first, x.shape[0], self.dim)
            else:
                self.index = pysmooth.index_with_metric(
                    &x[0, 0], first, x.shape[0], self.dim, metric
                )

    def __dealloc__(self):
        pysmooth.index_free(self.index)

    cdef const double* rows(self, const double[:, ::1] at) except? NULL nogil:
        if at.shape[1] != self.dim:
            with gil:
                raise ValueError("at must have the columns of x")
        return &at[0, 0]

    def count(self, const double[:, ::1] at not None, double radius):
        cdef int64_t[::1] counts = np.empty(len(at), dtype=np.int64)
        with nogil:
            pysmooth.count(self.index, self.rows(at), at.shape[0], radius, &counts[0], 1)
        return counts.base

    def nearest(self, const double[:, ::1] at not None, int64_t k):
        cdef double[:, ::1] distances = np.empty((len(at), k))
        cdef int64_t[:, ::1] rows = np.empty((len(at), k), dtype=np.int64)
        with nogil:
            pysmooth.nearest(
                self.index, self.rows(at), at.shape[0], k, &distances[0, 0], &rows[0, 0], 1
            )
        return distances.base, rows.base

    def kernel_sum(
        self,
        const double[:, ::1] at not None,
        double bandwidth,
        pysmooth.Kernel kernel=pysmooth.GAUSSIAN,
    ):
        cdef double[::1] sums = np.empty(len(at))
        with nogil:
            pysmooth.kernel_sum(
                self.index, self.rows(at), at.shape[0], bandwidth, kernel, &sums[0], 1
            )
        return sums.base
