cdef extern from "models/limits.hpp" nogil:
    cdef struct Units "pysmooth::Units":
        int64_t count, responses
        const double* residuals
        const double* leverages
        const double* weights

    cdef struct Intervals "pysmooth::Intervals":
        int64_t count, responses
        const double* centres
        const double* errors
        const double* widths
        const double* leverages
        const uint8_t* unsupported
        const double* unit
        const double* typical
        const double* factors

    void core_square_residuals "pysmooth::square_residuals"(
        const Units&, double, double*, double*, uint8_t*, double*
    )
    void core_quartic_of_inverse "pysmooth::quartic_of_inverse"(
        const double*, const double*, int64_t, double*
    )
    void write_limits "pysmooth::write_limits"(const Intervals&, double, double*)


def square_residuals(residuals, leverages, weights, double least_freedom):
    count, responses = residuals.shape
    cdef Units units = Units(
        count, responses, floats(residuals), floats(leverages), floats(weights)
    )
    held_out, unbiased = empty_floats(residuals.shape), empty_floats(residuals.shape)
    unknown, powers = empty(count, bool), empty((2, responses))
    cdef double* out_held_out = floats(held_out)
    cdef double* out_unbiased = floats(unbiased)
    cdef uint8_t* out_unknown = octets(unknown)
    cdef double* out_powers = floats(powers)
    with nogil:
        core_square_residuals(
            units, least_freedom, out_held_out, out_unbiased, out_unknown, out_powers
        )
    return held_out, unbiased, unknown, powers


def quartic_of_inverse(coefficients, values):
    cdef double[5] terms = coefficients
    cdef int64_t count = values.size
    results = empty_floats(values.shape)
    cdef const double* first = floats(values)
    cdef double* out = floats(results)
    with nogil:
        core_quartic_of_inverse(terms, first, count, out)
    return results


def limit_fields(
    centres, errors, widths, leverages, unsupported, unit, typical, factors, double rounding
):
    count, responses = centres.shape
    cdef Intervals intervals = Intervals(
        count, responses, floats(centres), floats(errors), floats(widths), floats(leverages),
        octets(unsupported), floats(unit), floats(typical), floats(factors),
    )
    fields = empty((4, count, responses))
    cdef double* out = floats(fields)
    with nogil:
        write_limits(intervals, rounding, out)
    return fields
