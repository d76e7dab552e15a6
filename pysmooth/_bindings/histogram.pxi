cdef extern from "histogram/histogram.hpp" nogil:
    cdef cppclass Axis "pysmooth::Axis":
        pass

    cdef cppclass CoreHistogram "pysmooth::Histogram":
        CoreHistogram(
            const double*, int64_t, int, const Axis*, bint, const double*, const double*, int,
            const CoreRun&,
        ) except +
        int64_t cells()
        void take_totals(double*)
        void locate(const double*, int64_t, int64_t*, const CoreRun&) except +
        void place(const double*, int64_t, double*, const CoreRun&) except +
        void place_cells(double*)

cdef extern from "histogram/edges.hpp" nogil:
    void core_number_by_edges "pysmooth::number_by_edges"(
        const double*, int64_t, int64_t, const double*, int64_t, double*, const CoreRun&
    ) except +


def number_by_edges(x, edges, Run run not None):
    numbers = empty_floats(x.shape)
    cdef const double* values = floats(x)
    cdef double* out = floats(numbers)
    cdef const double* first
    cdef int64_t count = len(x), dim = x.shape[1], size, j
    for j in range(dim):
        first, size = floats(edges[j]), len(edges[j])
        with nogil:
            core_number_by_edges(values + j, count, dim, first, size, out + j, run.core)
    return numbers


cdef class Histogram:
    """Totals by cell. Holds `x` and `axes` (a row for each Axis), which must not change."""

    cdef CoreHistogram* core
    cdef const double[:, ::1] x, axes

    def __cinit__(
        self,
        const double[:, ::1] x not None,
        const double[:, ::1] axes not None,
        bint binned,
        const double[::1] weights,
        const double[:, ::1] y not None,
        Run run not None,
    ):
        self.x, self.axes = x, axes
        cdef const double* first_weight = <const double*>NULL if weights is None else &weights[0]
        with nogil:
            self.core = new CoreHistogram(
                &x[0, 0], x.shape[0], x.shape[1], <const Axis*>&axes[0, 0], binned, first_weight,
                &y[0, 0], y.shape[1], run.core,
            )

    def __dealloc__(self):
        del self.core

    @property
    def cells(self):
        return self.core.cells()

    def take_totals(self, double[:, ::1] totals not None):
        self.core.take_totals(&totals[0, 0])

    def locate(
        self, const double[:, ::1] at not None, int64_t[::1] cells not None, Run run not None
    ):
        with nogil:
            self.core.locate(&at[0, 0], at.shape[0], &cells[0], run.core)

    def place_cells(self):
        numbers = empty((self.core.cells(), self.x.shape[1]))
        self.core.place_cells(floats(numbers))
        return numbers

    def place(self, at, Run run not None):
        numbers = empty(at.shape)
        cdef const double* first = floats(at)
        cdef double* out = floats(numbers)
        cdef int64_t count = len(at)
        with nogil:
            self.core.place(first, count, out, run.core)
        return numbers
