cdef extern from "additive/backfitting.hpp" nogil:
    cdef struct Basis "pysmooth::Basis":
        int64_t first
        int entries
        const double* values
        const int64_t* steps
        const int64_t* starts

    cdef cppclass CoreBases "pysmooth::Bases":
        vector[Basis] list
        int64_t rows, width
        void cross(const double*, double*, const CoreRun&) except +
        void project(const double*, const double*, double*)
        void combine(const double*, double, double*)
        void forms(const double*, double*, const CoreRun&) except +

    cdef cppclass CoreLeastSquares "pysmooth::LeastSquares":
        CoreLeastSquares(const CoreBases&, const double*, const uint8_t*, const CoreRun&) except +
        Buffer[uint8_t] kept

    cdef cppclass SmoothTerm "pysmooth::SmoothTerm":
        const CoreLocations* locations
        const CoreSpace* space
        Windows windows
        int degree
        const CoreLeastSquares* own
        double* curve
        double* partial_residuals
        double* coefficients

    bint core_backfit "pysmooth::backfit"(
        const CoreLeastSquares&, const vector[SmoothTerm]&, const double*, const double*, double,
        double*, double*, const CoreRun&,
    ) except +


cdef class Bases:
    cdef CoreBases core
    cdef object held
    cdef readonly int64_t rows, width

    def __init__(self, bases):
        self.held = tuple(bases)
        for values, starts, steps, width in self.held:
            self.core.list.push_back(
                Basis(self.width, len(values), floats(values), integers(steps), integers(starts))
            )
            self.rows, self.width = values.shape[1], self.width + width
        self.core.rows, self.core.width = self.rows, self.width

    def cross(self, weights, Run run not None):
        products = empty((self.width, self.width))
        cdef const double* first_weight = floats(weights)
        cdef double* out = floats(products)
        with nogil:
            self.core.cross(first_weight, out, run.core)
        return products

    def project(self, y, weights):
        sums = np.zeros(self.width)
        self.core.project(floats(y), floats(weights), floats(sums))
        return sums

    def combine(self, coefficients):
        values = np.zeros(self.rows)
        self.core.combine(floats(coefficients), 1, floats(values))
        return values

    def forms(self, matrix, Run run not None):
        values = empty(self.rows)
        cdef const double* first = floats(matrix)
        cdef double* out = floats(values)
        with nogil:
            self.core.forms(first, out, run.core)
        return values


cdef class LeastSquares:
    cdef unique_ptr[CoreLeastSquares] core
    cdef Bases bases
    cdef object weights
    cdef readonly object kept

    def __init__(self, Bases bases not None, weights, Run run not None, wanted=None):
        self.bases, self.weights = bases, weights
        cdef const double* first_weight = floats(weights)
        cdef const uint8_t* first_wanted = octets(wanted)
        with nogil:
            self.core.reset(new CoreLeastSquares(bases.core, first_weight, first_wanted, run.core))
        self.kept = borrow(None, self.core.get().kept.data(), bases.width, np.dtype(bool)).copy()


def backfit(LeastSquares joint not None, terms, weights, y, double tolerance, Run run not None):
    cdef vector[SmoothTerm] listed
    cdef SmoothTerm term
    cdef Locations locations
    cdef Space space
    cdef LeastSquares own
    by_term = []
    for locations, space, windows, degree, own, curve in terms:
        partial_residuals, taken = empty(len(y)), empty(own.bases.width)
        term.locations, term.space = &locations.core[0], &space.core[0]
        term.windows, term.degree, term.own = as_windows(windows, space), degree, own.core.get()
        term.curve, term.partial_residuals = floats(curve), floats(partial_residuals)
        term.coefficients = floats(taken)
        listed.push_back(term)
        by_term.append((partial_residuals, taken))
    coefficients, fitted = empty(joint.bases.width), empty(len(y))
    cdef const double* first_weight = floats(weights)
    cdef const double* first_y = floats(y)
    cdef double* out_coefficients = floats(coefficients)
    cdef double* out = floats(fitted)
    cdef bint converged
    with nogil:
        converged = core_backfit(
            joint.core.get()[0], listed, first_weight, first_y, tolerance, out_coefficients, out,
            run.core,
        )
    return converged, coefficients, fitted, by_term
