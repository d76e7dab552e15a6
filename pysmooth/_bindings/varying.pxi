cdef extern from "varying/model.hpp" nogil:
    cdef struct Solved "pysmooth::VaryingCoefficients::Solved":
        double* equivalents
        uint8_t* refused

    cdef struct Noises "pysmooth::Noises":
        const double* variances
        int versions

    cdef cppclass CoreVaryingCoefficients "pysmooth::VaryingCoefficients":
        CoreVaryingCoefficients(
            const CoreWindowSizer&, const double*, int, const double*, const double*, const int64_t*
        ) except +
        void solve(
            Where, const double*, const int64_t*, double*, double*, double*, Solved, const CoreRun&
        ) except +
        void find_variances(Where, Solved, Noises, double*, const CoreRun&) except +
        void find_sandwiches(Where, const double*, double*, double*, const CoreRun&) except +


cdef class VaryingCoefficients:
    cdef unique_ptr[CoreVaryingCoefficients] core
    cdef WindowSizer sizer
    cdef object held
    cdef int regressors
    cdef readonly int64_t equivalent_width

    def __init__(self, WindowSizer sizer not None, values, centres, weights, labels):
        self.sizer, self.held = sizer, (values, centres, weights, labels)
        self.regressors = values.shape[1] - 2
        degree = sizer.window.degree
        self.equivalent_width = (
            self.regressors * self.regressors * comb(sizer.space.core.dim + degree, degree)
        )
        cdef const double* first_value = floats(values)
        cdef const double* first_centre = floats(centres)
        cdef const double* first_weight = floats(weights)
        cdef const int64_t* first_label = integers(labels)
        with nogil:
            self.core.reset(new CoreVaryingCoefficients(
                sizer.core.get()[0], first_value, self.regressors, first_centre, first_weight,
                first_label,
            ))

    def solve(self, at, Run run not None, *, z=None, left_out=None, bint keep=False):
        cdef Where where = self.sizer.where(at)
        coefficients = empty_floats((where.count, self.regressors))
        predictions = empty(where.count) if at is None or z is not None else None
        leverages = empty(where.count) if at is None else None
        equivalents = np.zeros((where.count, self.equivalent_width)) if keep else None
        refused = empty(where.count, bool)
        cdef Solved solved = Solved(floats(equivalents), octets(refused))
        cdef const double* first_z = floats(z)
        cdef const int64_t* labels = integers(left_out)
        cdef double* out = floats(coefficients)
        cdef double* out_predictions = floats(predictions)
        cdef double* out_leverages = floats(leverages)
        with nogil:
            self.core.get().solve(
                where, first_z, labels, out, out_predictions, out_leverages, solved, run.core
            )
        return coefficients, predictions, leverages, (equivalents, refused) if keep else None

    def variances(self, at, Run run not None, kept, noises=None):
        cdef Where where = self.sizer.where(at)
        cdef Noises given = Noises(floats(noises), 1 if noises is None else noises.shape[1])
        variances = empty_floats((where.count, self.regressors * given.versions))
        cdef Solved solved = Solved(floats(kept[0]), octets(kept[1]))
        cdef double* out = floats(variances)
        with nogil:
            self.core.get().find_variances(where, solved, given, out, run.core)
        return variances

    def sandwiches(self, at, Run run not None, residuals):
        cdef Where where = self.sizer.where(at)
        variances = empty_floats((where.count, self.regressors))
        freedoms = empty_floats(variances.shape)
        cdef const double* first_residual = floats(residuals)
        cdef double* out = floats(variances)
        cdef double* out_freedoms = floats(freedoms)
        with nogil:
            self.core.get().find_sandwiches(where, first_residual, out, out_freedoms, run.core)
        return variances, freedoms
