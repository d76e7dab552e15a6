cdef extern from "grid/points.hpp" nogil:
    cdef cppclass CorePoints "pysmooth::Points":
        CorePoints(const double*, int64_t, int, const double*) except +
        const int64_t size
        const int dim
        void order(int64_t*, const CoreRun&) except +

    cdef cppclass Queries "pysmooth::Queries":
        const double* at
        int64_t count

    bint core_all_finite "pysmooth::all_finite"(const double*, int64_t, double*)
    void core_column_bounds "pysmooth::column_bounds"(
        const double*, int64_t, int, double*, double*
    ) except +

cdef extern from "grid/duplicates.hpp" nogil:
    bint core_repeats_often "pysmooth::repeats_often"(const double*, int64_t, int) except +
    int64_t core_group_rows "pysmooth::group_rows"(
        const double*, int64_t, int, int64_t*, int64_t*, const CoreRun&
    ) except +


cdef class Points:
    """Points with a metric. Holds `x`, which must not change."""

    cdef CorePoints* core
    cdef const double[:, ::1] x

    def __cinit__(self, const double[:, ::1] x not None, const double[::1] scale not None):
        self.x = x
        with nogil:
            self.core = new CorePoints(&x[0, 0], x.shape[0], x.shape[1], &scale[0])

    def __dealloc__(self):
        del self.core

    def order(self, int64_t[::1] rows not None, Run run not None):
        with nogil:
            self.core.order(&rows[0], run.core)

    cdef Queries queries(self, const double[:, ::1] at):
        cdef Queries queries
        queries.at = <const double*>NULL if at is None else &at[0, 0]
        queries.count = self.core.size if at is None else at.shape[0]
        return queries


def all_finite(const double[:, ::1] values not None, double[:, ::1] copy=None):
    cdef double* out = <double*>NULL if copy is None else &copy[0, 0]
    cdef bint finite
    with nogil:
        finite = core_all_finite(&values[0, 0], values.shape[0] * values.shape[1], out)
    return finite


def column_bounds(const double[:, ::1] x not None, double[:, ::1] bounds not None):
    with nogil:
        core_column_bounds(&x[0, 0], x.shape[0], x.shape[1], &bounds[0, 0], &bounds[1, 0])


def repeats_often(const double[:, ::1] x not None):
    return core_repeats_often(&x[0, 0], x.shape[0], x.shape[1])


def group_rows(
    const double[:, ::1] x not None,
    int64_t[::1] group_of_row not None,
    int64_t[::1] first_row not None,
    Run run not None,
):
    cdef int64_t groups
    with nogil:
        groups = core_group_rows(
            &x[0, 0], x.shape[0], x.shape[1], &group_of_row[0], &first_row[0], run.core
        )
    return groups
