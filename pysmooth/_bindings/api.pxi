# Fills the table of include/pysmooth.h. Cython takes the GIL here only to raise an exception.

from cpython.pycapsule cimport PyCapsule_New

cdef extern from "api/point_index.hpp" nogil:
    cdef cppclass PointIndex "pysmooth::PointIndex":
        PointIndex(const double*, const double*, int64_t, int, int) except +
        void count(const double*, int64_t, double, int64_t*, int) except +
        void nearest(const double*, int64_t, int64_t, double*, int64_t*, int) except +
        void kernel_sum(const double*, int64_t, double, int, double*, int) except +

cdef extern from "pysmooth.h" nogil:
    const int PYSMOOTH_API_VERSION
    const char* PYSMOOTH_API_CAPSULE

    ctypedef struct Handle "pysmooth_index"

    ctypedef struct pysmooth_api:
        int version
        Handle* (*index_new)(const double*, const double*, int64_t, int) except NULL nogil
        void (*index_free)(Handle*) noexcept nogil
        int (*count)(const Handle*, const double*, int64_t, double, int64_t*, int) except -1 nogil
        int (*nearest)(
            const Handle*, const double*, int64_t, int64_t, double*, int64_t*, int
        ) except -1 nogil
        int (*kernel_sum)(
            const Handle*, const double*, int64_t, double, int, double*, int
        ) except -1 nogil
        Handle* (*index_with_metric)(
            const double*, const double*, int64_t, int, int
        ) except NULL nogil


cdef PointIndex* opened(const Handle* index) except NULL nogil:
    if index == NULL:
        with gil:
            raise ValueError("index must not be NULL")
    return <PointIndex*>index


cdef Handle* api_index_new(
    const double* x, const double* values, int64_t n, int dim
) except NULL nogil:
    return api_index_with_metric(x, values, n, dim, EUCLIDEAN)


cdef Handle* api_index_with_metric(
    const double* x, const double* values, int64_t n, int dim, int metric
) except NULL nogil:
    return <Handle*>new PointIndex(x, values, n, dim, metric)


cdef void api_index_free(Handle* index) noexcept nogil:
    cdef PointIndex* core = <PointIndex*>index
    del core


cdef int api_count(
    const Handle* index, const double* at, int64_t m, double radius, int64_t* counts, int workers
) except -1 nogil:
    opened(index).count(at, m, radius, counts, workers)
    return 0


cdef int api_nearest(
    const Handle* index,
    const double* at,
    int64_t m,
    int64_t k,
    double* distances,
    int64_t* rows,
    int workers,
) except -1 nogil:
    opened(index).nearest(at, m, k, distances, rows, workers)
    return 0


cdef int api_kernel_sum(
    const Handle* index,
    const double* at,
    int64_t m,
    double bandwidth,
    int kernel,
    double* sums,
    int workers,
) except -1 nogil:
    opened(index).kernel_sum(at, m, bandwidth, kernel, sums, workers)
    return 0


cdef pysmooth_api api_table = pysmooth_api(
    PYSMOOTH_API_VERSION, api_index_new, api_index_free, api_count, api_nearest, api_kernel_sum,
    api_index_with_metric,
)
_api = PyCapsule_New(&api_table, PYSMOOTH_API_CAPSULE, NULL)
