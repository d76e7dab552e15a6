from libc.math cimport isfinite

cdef extern from "table/piecewise.hpp" nogil:
    cdef enum:
        MOST_TABLE_AXES "pysmooth::kMostTableAxes"

    cdef struct LoosePieces "pysmooth::LoosePieces":
        int dim, responses
        const double* low
        const double* high
        const double* coefficients
        const int64_t* sizes

    void core_evaluate_pieces "pysmooth::evaluate_pieces"(
        const LoosePieces&, const int64_t*, const double*, int64_t, double*, const CoreRun&
    ) except +

    cdef struct PiecewiseArrays "pysmooth::PiecewiseArrays":
        int dim, responses
        int64_t nodes, leaves, terms
        const double* box
        const int64_t* axes
        const int64_t* children
        const double* cuts
        const int64_t* sizes
        const double* coefficients

    cdef cppclass CorePiecewise "pysmooth::Piecewise":
        CorePiecewise(const PiecewiseArrays&) except +
        void evaluate(const double*, int64_t, double*, const CoreRun&) except +
        void evaluate_one(const double*, double*)


cdef object SCALAR = np.float64


def evaluate_pieces(low, high, coefficients, owners, at, Run run not None):
    sizes = np.array(coefficients.shape[2:], INTEGER)
    cdef LoosePieces pieces
    pieces.dim, pieces.responses, pieces.sizes = len(sizes), coefficients.shape[1], integers(sizes)
    pieces.low, pieces.high, pieces.coefficients = floats(low), floats(high), floats(coefficients)
    cdef int64_t count = len(at)
    values = empty((count, pieces.responses))
    cdef const int64_t* first_owner = integers(owners)
    cdef const double* first = floats(at)
    cdef double* out = floats(values)
    with nogil:
        core_evaluate_pieces(pieces, first_owner, first, count, out, run.core)
    return values


cdef bint read_coordinate(value, double* coordinate) except -1:
    # Larger integers are left to the general input reader, which may warn about rounding.
    if not (isinstance(value, float) or (type(value) is int and abs(value) <= 2**53)):
        return False
    coordinate[0] = value
    return isfinite(coordinate[0])


cdef class Piecewise:
    """Checks its arrays, which may come from a damaged pickle."""

    cdef CorePiecewise* core
    cdef object coefficients
    cdef int dim, responses

    def __cinit__(self, box, axes, children, cuts, sizes, coefficients, int responses):
        if not (
            box.ndim == sizes.ndim == 2
            and box.shape == (2, sizes.shape[1])
            and axes.ndim == coefficients.ndim == 1
            and axes.shape == children.shape == cuts.shape
        ):
            raise ValueError("the shapes of a table's arrays do not match")
        self.coefficients, self.dim, self.responses = coefficients, box.shape[1], responses
        cdef PiecewiseArrays arrays
        arrays.dim, arrays.responses = self.dim, responses
        arrays.nodes, arrays.leaves, arrays.terms = len(axes), len(sizes), len(coefficients)
        arrays.box, arrays.axes, arrays.children = floats(box), integers(axes), integers(children)
        arrays.cuts, arrays.sizes = floats(cuts), integers(sizes)
        arrays.coefficients = floats(coefficients)
        with nogil:
            self.core = new CorePiecewise(arrays)

    def __dealloc__(self):
        del self.core

    def evaluate(self, at, Run run not None):
        cdef int64_t count = len(at)
        values = empty((count, self.responses))
        cdef const double* first = floats(at)
        cdef double* out = floats(values)
        with nogil:
            self.core.evaluate(first, count, out, run.core)
        return values

    def at_point(self, at, bint flat):
        cdef double point[MOST_TABLE_AXES]
        cdef double value
        cdef int axis
        if self.dim == 1:
            if not read_coordinate(at, point):
                return None
        else:
            if type(at) is ARRAY and at.ndim == 1 and at.dtype is FLOAT and len(at) == self.dim:
                at = at.tolist()
            # Subclasses, such as named tuples, may label their entries.
            if not (type(at) is list or type(at) is tuple) or len(at) != self.dim:
                return None
            for axis in range(self.dim):
                if not read_coordinate(at[axis], &point[axis]):
                    return None
        if flat and self.responses == 1:
            self.core.evaluate_one(point, &value)
            return SCALAR(value)
        values = empty(self.responses)
        self.core.evaluate_one(point, floats(values))
        return values
