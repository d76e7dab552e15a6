from libcpp.memory cimport unique_ptr

cdef extern from "tree/matrix.hpp" nogil:
    bint core_all_finite "pysmooth::all_finite"(const double*, int64_t, double*)
    void core_column_bounds "pysmooth::column_bounds"(
        const double*, int64_t, int, double*, double*
    ) except +

cdef extern from "tree/lexical_order.hpp" nogil:
    void core_lexical_order "pysmooth::lexical_order"(
        const double*, int64_t, int, int64_t*, const CoreRun&
    ) except +

cdef extern from "tree/locations.hpp" nogil:
    cdef enum Merging "pysmooth::Locations::Merging":
        IF_COMMON "pysmooth::Locations::kIfCommon"
        ALWAYS "pysmooth::Locations::kAlways"

    cdef cppclass CoreLocations "pysmooth::Locations":
        CoreLocations(const double*, int64_t, int, Merging, const CoreRun&) except +
        bint merged()
        void total(const double*, int64_t, double*)
        int64_t rows, size
        int dim
        const double* x
        Buffer[int64_t] of_row, counts

    cdef cppclass CorePooled "pysmooth::Pooled":
        CorePooled(const CoreLocations&, const double*, const double*, int) except +
        const double* weights
        const double* y

cdef extern from "tree/space.hpp" nogil:
    cdef struct Queries "pysmooth::Queries":
        const double* at
        int64_t count
        bint own

    cdef struct Lengths "pysmooth::Space::Lengths":
        const double* bandwidth
        bint closed

    cdef struct Whitening "pysmooth::Space::Whitening":
        const double* matrix

    cdef enum Purpose "pysmooth::Space::Purpose":
        DISTANCES "pysmooth::Space::kDistances"
        SPANS "pysmooth::Space::kSpans"

    cdef cppclass CoreSpace "pysmooth::Space":
        CoreSpace(const double*, int64_t, int, Lengths) except +
        CoreSpace(const double*, int64_t, int, Whitening) except +
        CoreSpace(const double*, int64_t, int, Purpose) except +
        Queries own_points()
        Queries place(const double*, int64_t, Buffer[double]&) except +
        double squared(double)
        const double* x
        int64_t size
        int dim
        double squared_radius
        Buffer[double] scale, whitening


def all_finite(values, copy=None):
    cdef const double* first = floats(values)
    cdef double* out = floats(copy)
    cdef int64_t count = values.size
    cdef bint finite
    with nogil:
        finite = core_all_finite(first, count, out)
    return finite


def column_bounds(x):
    cdef int64_t rows = len(x)
    cdef int dim = x.shape[1]
    bounds = empty((2, dim))
    cdef const double* first = floats(x)
    cdef double* low = floats(bounds)
    with nogil:
        core_column_bounds(first, rows, dim, low, low + dim)
    return bounds


def sorting_order(x, Run run not None):
    cdef int64_t size = len(x)
    cdef int dim = x.shape[1]
    rows = empty(size, INTEGER)
    cdef const double* first = floats(x)
    cdef int64_t* out = integers(rows)
    with nogil:
        core_lexical_order(first, size, dim, out, run.core)
    return rows


cdef class PooledArrays:
    cdef unique_ptr[CorePooled] core


cdef class Locations:
    cdef CoreLocations* core
    cdef object row_x

    def __init__(self, x, Run run not None, *, bint exact=False):
        cdef const double* first = floats(x)
        cdef int64_t rows = len(x)
        cdef int dim = x.shape[1]
        with nogil:
            self.core = new CoreLocations(
                first, rows, dim, ALWAYS if exact else IF_COMMON, run.core
            )
        self.row_x = x

    def __dealloc__(self):
        del self.core

    def __len__(self):
        return self.core.size

    @property
    def rows(self):
        return self.core.rows

    @property
    def x(self):
        if not self.core.merged():
            return self.row_x
        size, dim = self.core.size, self.core.dim
        return borrow(self, self.core.x, size * dim, FLOAT).reshape(size, dim)

    @property
    def index(self):
        return borrow(self, self.core.of_row.data(), self.core.rows, INTEGER)

    @property
    def counts(self):
        return borrow(self, self.core.counts.data(), self.core.size, INTEGER)

    def by_row(self, values):
        return values.take(self.index, axis=0) if self.core.merged() else values

    def total(self, values):
        if not self.core.merged():
            return values
        values = np.ascontiguousarray(values)
        totals = empty((self.core.size, *values.shape[1:]))
        self.core.total(floats(values), values.size // self.core.rows, floats(totals))
        return totals

    def pool(self, weights, y=None):
        if not self.core.merged():
            return weights, y
        cdef int responses = 0 if y is None else y.shape[1]
        cdef PooledArrays pooled = PooledArrays()
        pooled.core.reset(new CorePooled(self.core[0], floats(weights), floats(y), responses))
        size = self.core.size
        means = borrow(
            pooled, pooled.core.get().y, size * responses, FLOAT
        ).reshape(size, responses)
        return borrow(pooled, pooled.core.get().weights, size, FLOAT), None if y is None else means


cdef class Space:
    cdef CoreSpace* core
    cdef object given_x

    def __dealloc__(self):
        del self.core

    @staticmethod
    def of_lengths(x, bandwidth, bint closed=False):
        return new_space(x, Lengths(floats(bandwidth), closed))

    @staticmethod
    def of_whitening(x, matrix):
        return new_space(x, Whitening(floats(matrix)))

    @staticmethod
    def for_distances(x):
        return new_space(x, <Purpose>DISTANCES)

    @staticmethod
    def for_spans(x):
        return new_space(x, <Purpose>SPANS)

    @property
    def x(self):
        size, dim = self.core.size, self.core.dim
        return borrow(self, self.core.x, size * dim, FLOAT).reshape(size, dim)

    @property
    def scale(self):
        return borrow(self, self.core.scale.data(), self.core.dim, FLOAT)

    @property
    def squared_radius(self):
        return self.core.squared_radius

    def squared(self, double length):
        return self.core.squared(length)

    def place(self, at):
        if at is None or self.core.whitening.size() == 0:
            return at
        cdef Buffer[double] storage
        self.core.place(floats(at), len(at), storage)
        return borrow(None, storage.data(), at.size, FLOAT).reshape(at.shape).copy()

    cdef Queries queries(self, at) except *:
        return self.core.own_points() if at is None else Queries(floats(at), len(at), False)


ctypedef fused Metric:
    Lengths
    Whitening
    Purpose


cdef Space new_space(x, Metric metric):
    cdef Space space = Space.__new__(Space)
    cdef const double* first = floats(x)
    cdef int64_t size = len(x)
    cdef int dim = x.shape[1]
    with nogil:
        space.core = new CoreSpace(first, size, dim, metric)
    space.given_x = x
    return space
