# Neighbour counts, nearest neighbours and kernel sums for other Cython modules, without the GIL.
#
# Arrays are C-ordered. A function that fails takes the GIL only to raise ValueError or MemoryError.
# Several threads may query one index at once, and each call runs on up to `workers` threads.

from libc.stdint cimport int64_t

cdef extern from "pysmooth.h":
    # Call this once, at the top level of each module that uses the functions below.
    int import_pysmooth "pysmooth_import"() except -1

cdef extern from "pysmooth.h" nogil:
    ctypedef struct Index "pysmooth_index"

    ctypedef enum Kernel "pysmooth_kernel":
        GAUSSIAN "PYSMOOTH_GAUSSIAN"
        UNIFORM "PYSMOOTH_UNIFORM"
        TRIANGULAR "PYSMOOTH_TRIANGULAR"
        EPANECHNIKOV "PYSMOOTH_EPANECHNIKOV"
        BIWEIGHT "PYSMOOTH_BIWEIGHT"
        TRIWEIGHT "PYSMOOTH_TRIWEIGHT"
        TRICUBE "PYSMOOTH_TRICUBE"

    ctypedef enum Metric "pysmooth_metric":
        EUCLIDEAN "PYSMOOTH_EUCLIDEAN"
        MANHATTAN "PYSMOOTH_MANHATTAN"
        CHEBYSHEV "PYSMOOTH_CHEBYSHEV"
        COSINE "PYSMOOTH_COSINE"

    # Copies `x`, (n, dim), and `values`, (n,) or NULL for ones, which kernel_sum adds up.
    Index* index_new "pysmooth_index_new"(
        const double* x, const double* values, int64_t n, int dim
    ) except NULL

    # The same, with the metric of `count` and `nearest`. kernel_sum needs EUCLIDEAN.
    Index* index_with_metric "pysmooth_index_with_metric"(
        const double* x, const double* values, int64_t n, int dim, Metric metric
    ) except NULL

    # NULL is allowed.
    void index_free "pysmooth_index_free"(Index* index) noexcept

    # For each row of `at`, (m, dim), the rows of x within `radius`, edge included: (m,).
    int count "pysmooth_count"(
        const Index* index, const double* at, int64_t m, double radius, int64_t* counts, int workers
    ) except -1

    # The k nearest rows, by distance and then by row: each output is (m, k).
    int nearest "pysmooth_nearest"(
        const Index* index,
        const double* at,
        int64_t m,
        int64_t k,
        double* distances,
        int64_t* rows,
        int workers,
    ) except -1

    # The sum of K(|x[i] - a| / bandwidth) * values[i], with K(0) = 1: (m,).
    int kernel_sum "pysmooth_kernel_sum"(
        const Index* index,
        const double* at,
        int64_t m,
        double bandwidth,
        Kernel kernel,
        double* sums,
        int workers,
    ) except -1
