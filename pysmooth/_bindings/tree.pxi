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
        NEVER "pysmooth::Locations::kNever"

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
        const double* codes

    cdef enum Norm "pysmooth::Norm":
        EUCLIDEAN "pysmooth::kEuclidean"

    cdef struct Geometry "pysmooth::Geometry":
        const uint8_t* roles
        const double* sizes
        Norm norm

    void core_wrap "pysmooth::wrap"(const double*, int64_t, double, double*)

    cdef struct Lengths "pysmooth::Space::Lengths":
        const double* bandwidth
        bint closed

    cdef struct Whitening "pysmooth::Space::Whitening":
        const double* matrix

    cdef enum Purpose "pysmooth::Space::Purpose":
        DISTANCES "pysmooth::Space::kDistances"
        SPANS "pysmooth::Space::kSpans"

    cdef cppclass CoreSpace "pysmooth::Space":
        CoreSpace(const double*, int64_t, int, Lengths, Geometry) except +
        CoreSpace(const double*, int64_t, int, Whitening) except +
        CoreSpace(const double*, int64_t, int, Purpose, Geometry) except +
        Queries own_points()
        Queries place(const double*, int64_t, Buffer[double]&) except +
        double squared(double)
        const double* x
        const double* codes
        int64_t size
        int dim, columns, categories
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


def finite_matrix(value, bint copy):
    if type(value) is not ARRAY or value.dtype is not FLOAT:
        return None
    cdef Py_buffer view
    PyObject_GetBuffer(value, &view, PyBUF_STRIDES)
    cdef const double* first = <double*>view.buf
    cdef int64_t count = view.len // sizeof(double)
    cdef bint flat = view.ndim == 1
    cdef bint usable = (flat or view.ndim == 2) and PyBuffer_IsContiguous(&view, b"C")
    cdef int64_t rows = view.shape[0] if usable else 0
    PyBuffer_Release(&view)
    if not (usable and 0 < count <= MOST_ROWS and <size_t>first % sizeof(double) == 0):
        return None
    matrix = empty_floats((rows, count // rows)) if copy else value[:, None] if flat else value
    cdef double* out = floats(matrix) if copy else NULL
    cdef bint finite
    with nogil:
        finite = core_all_finite(first, count, out)
    return matrix if finite else None


def column_bounds(x):
    cdef int64_t rows = len(x)
    cdef int dim = x.shape[1]
    bounds = empty((2, dim))
    cdef const double* first = floats(x)
    cdef double* low = floats(bounds)
    with nogil:
        core_column_bounds(first, rows, dim, low, low + dim)
    return bounds


def wrap(values, double period):
    wrapped = empty_floats(values.shape)
    cdef const double* first = floats(values)
    cdef double* out = floats(wrapped)
    cdef int64_t count = values.size
    with nogil:
        core_wrap(first, count, period, out)
    return wrapped


cdef Geometry as_geometry(geometry) except *:
    # The result points into the tuple's arrays.
    if geometry is None:
        return Geometry(NULL, NULL, EUCLIDEAN)
    return Geometry(octets(geometry[0]), floats(geometry[1]), <Norm><int>geometry[2])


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

    def __init__(self, x, Run run not None, *, bint exact=False, bint merge=True):
        cdef const double* first = floats(x)
        cdef int64_t rows = len(x)
        cdef int dim = x.shape[1]
        cdef Merging merging = (ALWAYS if exact else IF_COMMON) if merge else NEVER
        with nogil:
            self.core = new CoreLocations(first, rows, dim, merging, run.core)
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
    cdef object given_x, lengths
    cdef readonly object geometry

    def __dealloc__(self):
        del self.core

    @staticmethod
    def of_lengths(x, bandwidth, bint closed=False, geometry=None):
        space = new_space(x, Lengths(floats(bandwidth), closed), geometry)
        space.lengths = bandwidth, closed
        return space

    def on(self, x):
        return Space.of_lengths(x, *self.lengths, self.geometry)

    def overlaps(self, kernel, double squared_radius):
        return copies_overlap(self.core[0], Kernel(kernel[0], kernel[1]), squared_radius)

    @staticmethod
    def of_whitening(x, matrix):
        return new_space(x, Whitening(floats(matrix)), None)

    @staticmethod
    def for_distances(x, geometry):
        return new_space(x, <Purpose>DISTANCES, geometry)

    @staticmethod
    def for_spans(x, geometry):
        return new_space(x, <Purpose>SPANS, geometry)

    @property
    def x(self):
        size, dim = self.core.size, self.core.dim
        return borrow(self, self.core.x, size * dim, FLOAT).reshape(size, dim)

    @property
    def codes(self):
        size, width = self.core.size, self.core.categories
        if width == 0:
            return None
        return borrow(self, self.core.codes, size * width, FLOAT).reshape(size, width)

    @property
    def scale(self):
        return borrow(self, self.core.scale.data(), self.core.dim, FLOAT)

    @property
    def squared_radius(self):
        return self.core.squared_radius

    def squared(self, double length):
        return self.core.squared(length)

    def place(self, at):
        if at is None:
            return at
        cdef Buffer[double] storage
        count, dim = len(at), self.core.dim
        if self.core.place(floats(at), count, storage).at == floats(at) and count:
            return at
        if count == 0:
            return empty((0, dim))
        return borrow(None, storage.data(), count * dim, FLOAT).reshape(count, dim).copy()

    def codes_of(self, at):
        if at is None or self.core.categories == 0:
            return None
        return at.take(self.geometry.categories, axis=1)

    cdef Queries queries(self, at) except *:
        if at is None:
            return self.core.own_points()
        if at.shape[1] != self.core.dim:
            raise RuntimeError("queries must be placed on the axes of their space")
        return Queries(floats(at), len(at), False, NULL)


ctypedef fused Metric:
    Lengths
    Whitening
    Purpose


cdef Space new_space(x, Metric metric, geometry):
    cdef Space space = Space.__new__(Space)
    cdef const double* first = floats(x)
    cdef int64_t size = len(x)
    cdef int dim = x.shape[1]
    cdef Geometry roles = as_geometry(geometry)
    with nogil:
        if Metric is Whitening:
            space.core = new CoreSpace(first, size, dim, metric)
        else:
            space.core = new CoreSpace(first, size, dim, metric, roles)
    space.given_x, space.geometry = x, geometry
    return space
