from libc.stdint cimport int8_t, uint8_t

cdef extern from "sums/sample.hpp" nogil:
    cdef cppclass CoreSample "pysmooth::Sample":
        CoreSample(const CorePoints&, bint, const double*, const double*, int) except +

cdef extern from "sums/request.hpp" nogil:
    cdef cppclass Kernel "pysmooth::Kernel":
        int power, exponent

    cdef cppclass Request "pysmooth::Request":
        Kernel kernel
        Queries queries
        double squared_radius
        const double* squared_radii
        const uint8_t* leave_out
        const int64_t* own_points
        bint once
        int first_degree, other_degree
        double* moments
        double* log2_factors
        const double* about
        double* coefficients
        int order
        int8_t* degrees
        double* leverages
        double* equivalents
        double* centres
        double least_response
        int route

    cdef cppclass Tally "pysmooth::Tally":
        int64_t served[4]

    Tally local_sums "pysmooth::local_sums"(
        const CoreSample&, const Request&, const CoreRun&
    ) except +


cdef class Sample:
    """Columns of values on a set of points. Holds the arrays, which must not change."""

    cdef CoreSample* core
    cdef Points points
    cdef const double[::1] weights
    cdef const double[:, ::1] values

    def __cinit__(
        self,
        Points points not None,
        bint weighted,
        const double[::1] weights,
        const double[:, ::1] values,
    ):
        self.points, self.weights, self.values = points, weights, values
        cdef const double* first_weight = <const double*>NULL if weights is None else &weights[0]
        cdef const double* first_value = <const double*>NULL if values is None else &values[0, 0]
        cdef int columns = 0 if values is None else values.shape[1]
        with nogil:
            self.core = new CoreSample(points.core[0], weighted, first_weight, first_value, columns)

    def __dealloc__(self):
        del self.core

    def evaluate(
        self,
        Run run not None,
        int route,
        tuple kernel not None,
        tuple degrees_of_moments not None,
        const double[:, ::1] at,
        double squared_radius,
        const double[::1] squared_radii,
        const uint8_t[::1] leave_out,
        const int64_t[::1] own_points,
        *,
        double[:, ::1] moments=None,
        double[::1] log2_factors=None,
        const double[:, ::1] about=None,
        double[:, :, ::1] coefficients=None,
        int order=0,
        int8_t[::1] degrees=None,
        double[::1] leverages=None,
        double[:, ::1] equivalents=None,
        double[:, ::1] centres=None,
        double least_response=0,
        bint once=False,
    ):
        """Fill the given outputs; csrc/sums/request.hpp explains the arguments."""
        cdef Request request
        cdef Tally tally
        request.route, request.once = route, once
        request.kernel.power, request.kernel.exponent = kernel
        request.first_degree, request.other_degree = degrees_of_moments
        request.queries = self.points.queries(at)
        request.squared_radius = squared_radius
        request.squared_radii = <const double*>NULL if squared_radii is None else &squared_radii[0]
        request.leave_out = <const uint8_t*>NULL if leave_out is None else &leave_out[0]
        request.own_points = <const int64_t*>NULL if own_points is None else &own_points[0]
        request.moments = <double*>NULL if moments is None else &moments[0, 0]
        request.log2_factors = <double*>NULL if log2_factors is None else &log2_factors[0]
        request.coefficients = <double*>NULL if coefficients is None else &coefficients[0, 0, 0]
        request.about = <const double*>NULL if about is None else &about[0, 0]
        request.equivalents = <double*>NULL if equivalents is None else &equivalents[0, 0]
        request.centres = <double*>NULL if centres is None else &centres[0, 0]
        request.order = order
        request.degrees = <int8_t*>NULL if degrees is None else &degrees[0]
        request.leverages = <double*>NULL if leverages is None else &leverages[0]
        request.least_response = least_response
        with nogil:
            tally = local_sums(self.core[0], request, run.core)
        return tally.served
