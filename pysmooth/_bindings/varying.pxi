cdef extern from "varying/model.hpp" nogil:
    cdef struct VaryingRequest "pysmooth::VaryingCoefficients::Request":
        Where where
        const double* z
        const double* residuals
        const int64_t* left_out
        double* coefficients
        double* variances
        double* predictions
        double* leverages

    cdef cppclass CoreVaryingCoefficients "pysmooth::VaryingCoefficients":
        CoreVaryingCoefficients(
            const CoreSmoother&, const double*, int, const double*, const double*, const int64_t*
        ) except +
        void evaluate(const VaryingRequest&, const CoreRun&) except +


cdef class VaryingCoefficients:
    cdef unique_ptr[CoreVaryingCoefficients] core
    cdef Smoother smoother
    cdef object held
    cdef int regressors

    def __init__(self, Smoother smoother not None, values, centres, weights, labels):
        self.smoother, self.held = smoother, (values, centres, weights, labels)
        self.regressors = values.shape[1] - 2
        cdef const double* first_value = floats(values)
        cdef const double* first_centre = floats(centres)
        cdef const double* first_weight = floats(weights)
        cdef const int64_t* first_label = integers(labels)
        with nogil:
            self.core.reset(new CoreVaryingCoefficients(
                smoother.core.get()[0], first_value, self.regressors, first_centre, first_weight,
                first_label,
            ))

    def evaluate(
        self, at, Run run not None, *, z=None, bint variances=False, residuals=None, left_out=None
    ):
        cdef Where where = self.smoother.where(at)
        coefficients = empty_floats((where.count, self.regressors))
        squares = empty_floats((where.count, self.regressors)) if variances else None
        predictions = empty(where.count) if at is None or z is not None else None
        leverages = empty(where.count) if at is None else None
        cdef VaryingRequest request = VaryingRequest(
            where, floats(z), floats(residuals), integers(left_out), floats(coefficients),
            floats(squares), floats(predictions), floats(leverages),
        )
        with nogil:
            self.core.get().evaluate(request, run.core)
        return coefficients, squares, predictions, leverages
