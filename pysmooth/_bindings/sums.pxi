cdef extern from "sums/images.hpp":
    const double core_most_images "pysmooth::kMostImages"

MOST_IMAGES = core_most_images

cdef extern from "sums/kernel.hpp" nogil:
    cdef struct Kernel "pysmooth::Kernel":
        int power, exponent

    cdef struct NamedKernel "pysmooth::NamedKernel":
        const char* name
        Kernel kernel

    const NamedKernel* kKernels "pysmooth::kKernels"
    const int kKernelCount "pysmooth::kKernelCount"

cdef extern from "sums/images.hpp" nogil:
    bint copies_overlap "pysmooth::copies_overlap"(const CoreSpace&, Kernel, double)

cdef extern from "sums/route.hpp" nogil:
    cdef enum Route "pysmooth::Route":
        pass

    void core_start_from "pysmooth::start_from"(Route)
    Route core_first_route "pysmooth::first_route"()
    int64_t core_served_by "pysmooth::served_by"(Route)

cdef extern from "sums/windows.hpp" nogil:
    cdef enum Sizing "pysmooth::Windows::Sizing":
        pass

    cdef cppclass Windows "pysmooth::Windows":
        Kernel kernel
        Queries queries
        Sizing sizing
        double squared_radius
        const double* squared_radii
        const uint8_t* leave_out
        const int64_t* own_points

cdef extern from "finish/moments.hpp" nogil:
    cdef cppclass CoreSample "pysmooth::Sample":
        CoreSample(const CoreSpace&, bint, const double*, const double*, int) except +
        int columns

    void sum_moments "pysmooth::sum_moments"(
        const CoreSample&, const Windows&, int, double*, double*, const CoreRun&, double
    ) except +

cdef extern from "finish/copies.hpp" nogil:
    cdef cppclass Design "pysmooth::Design":
        Design(const CoreSpace&, int, int) except +

    cdef struct Equivalent "pysmooth::Equivalent":
        double* polynomials
        double* centres
        double* log2_factors
        uint8_t* tied

    cdef cppclass Solution "pysmooth::Solution":
        int order
        double* coefficients
        int8_t* degrees
        double* leverages
        Equivalent equivalent

    cdef cppclass FitOptions "pysmooth::FitOptions":
        double least_response

    cdef struct Powers "pysmooth::Powers":
        int kernel, polynomial

    void fit_polynomials "pysmooth::fit_polynomials"(
        const CoreSample&, const Design&, const Windows&, const Solution&, const CoreRun&,
        FitOptions,
    ) except +
    void sum_powers "pysmooth::sum_powers"(
        const CoreSample&, const Windows&, const Equivalent&, int, Powers, double*, const CoreRun&
    ) except +
    void fit_and_sum_powers "pysmooth::fit_and_sum_powers"(
        const CoreSample&, const CoreSample&, const Windows&, int, Powers, double*, const CoreRun&
    ) except +
    void add_copies "pysmooth::add_copies"(
        const CoreSpace&, const Windows&, const Equivalent&, int, double*
    ) except +
    void core_weigh_on_line "pysmooth::weigh_on_line"(
        const CoreSpace&, const Windows&, const Equivalent&, int, const double*, int64_t, double*
    )

from math import comb

KERNELS = {
    kKernels[i].name.decode(): (kKernels[i].kernel.power, kKernels[i].kernel.exponent)
    for i in range(kKernelCount)
}


def start_from(int route):
    core_start_from(<Route>route)


def first_route():
    return <int>core_first_route()


def served_by(int route):
    return core_served_by(<Route>route)


cdef Windows as_windows(windows, Space space) except *:
    # The result points into the tuple's arrays.
    kernel, at, squared_radius, squared_radii, sizing, leave_out, own_points, codes = windows
    cdef Windows core
    core.kernel, core.queries = Kernel(kernel[0], kernel[1]), space.queries(at)
    if at is not None and space.core.categories:
        if codes is None:
            raise RuntimeError("queries among categories need their codes")
        core.queries.codes = floats(codes)
    core.sizing, core.squared_radius = <Sizing><int>sizing, squared_radius
    core.squared_radii = floats(squared_radii)
    core.leave_out, core.own_points = octets(leave_out), integers(own_points)
    return core


cdef Equivalent as_equivalent(arrays) except *:
    polynomials, centres, log2_factors, tied = arrays
    return Equivalent(floats(polynomials), floats(centres), floats(log2_factors), octets(tied))


cdef class Sample:
    cdef unique_ptr[CoreSample] core
    cdef readonly Space space
    cdef object weights, values

    def __init__(self, Space space not None, weights, values, *, bint weighted=True):
        self.space, self.weights, self.values = space, weights, values
        cdef const double* first_weight = floats(weights)
        cdef const double* first_value = floats(values)
        cdef int width = 0 if values is None else values.shape[1]
        with nogil:
            self.core.reset(
                new CoreSample(space.core[0], weighted, first_weight, first_value, width)
            )

    cdef sum(self, windows, Run run, int degree, log2_factors, double least=0):
        cdef Windows core = as_windows(windows, self.space)
        terms = comb(self.space.core.dim + degree, degree)
        moments = empty_floats((core.queries.count, self.core.get().columns, terms))
        cdef double* out = floats(moments)
        cdef double* factors = floats(log2_factors)
        with nogil:
            sum_moments(self.core.get()[0], core, degree, out, factors, run.core, least)
        return moments

    def moments(self, windows, Run run not None, *, int degree=0, double least=0):
        return self.sum(windows, run, degree, None, least)

    def scaled_totals(self, windows, Run run not None):
        log2_factors = empty(self.space.queries(windows.at).count)
        return self.sum(windows, run, 0, log2_factors)[:, :, 0], log2_factors

    cdef tuple fit(self, windows, Run run, int degree, Solution solution, FitOptions options):
        cdef Windows core = as_windows(windows, self.space)
        cdef int responses = self.core.get().columns - 1
        terms = comb(self.space.core.dim - 1 + solution.order, solution.order)
        coefficients = empty_floats((core.queries.count, responses, terms))
        degrees = empty(core.queries.count, SMALL_INTEGER)
        solution.coefficients, solution.degrees = floats(coefficients), <int8_t*>octets(degrees)
        cdef unique_ptr[Design] design
        with nogil:
            design.reset(new Design(self.space.core[0], degree, responses))
            fit_polynomials(self.core.get()[0], design.get()[0], core, solution, run.core, options)
        return coefficients, degrees

    def solve(self, windows, Run run not None, *, int degree, int order=0, double least_response=0):
        cdef Solution solution
        cdef FitOptions options
        solution.order, options.least_response = order, least_response
        return self.fit(windows, run, degree, solution, options)

    def solve_with_leverages(self, windows, Run run not None, *, int degree):
        leverages = empty_floats((self.space.queries(windows.at).count,))
        cdef Solution solution
        cdef FitOptions options
        solution.leverages = floats(leverages)
        coefficients, degrees = self.fit(windows, run, degree, solution, options)
        return coefficients[:, :, 0], degrees, leverages

    def solve_with_equivalent(self, windows, Run run not None, *, int degree, int order=0):
        count, dim = self.space.queries(windows.at).count, self.space.core.dim
        width = comb(dim - 1 + order, order) * comb(dim + degree, degree)
        leverages, polynomials = empty(count), empty((count, width))
        equivalent = polynomials, empty((count, dim)), empty(count), empty(count, bool)
        cdef Solution solution
        cdef FitOptions options
        solution.leverages, solution.equivalent = floats(leverages), as_equivalent(equivalent)
        solution.order = order
        coefficients, degrees = self.fit(windows, run, degree, solution, options)
        if order:
            return coefficients, degrees, leverages, equivalent
        add_copies(
            self.space.core[0], as_windows(windows, self.space), solution.equivalent, degree,
            solution.leverages,
        )
        return coefficients[:, :, 0], degrees, leverages, equivalent

    def power_sums(
        self, windows, equivalent, int degree, int of_kernel, int of_polynomial, Run run not None
    ):
        cdef Windows core = as_windows(windows, self.space)
        cdef Powers powers = Powers(of_kernel, of_polynomial)
        sums = empty_floats((core.queries.count, self.core.get().columns))
        cdef double* out = floats(sums)
        cdef Equivalent weights
        cdef CoreSample* fitted
        # `equivalent` is either the equivalent kernels, or a sample to fit in order to find them.
        if isinstance(equivalent, Sample):
            fitted = (<Sample>equivalent).core.get()
            with nogil:
                fit_and_sum_powers(
                    fitted[0], self.core.get()[0], core, degree, powers, out, run.core
                )
        else:
            weights = as_equivalent(equivalent)
            with nogil:
                sum_powers(self.core.get()[0], core, weights, degree, powers, out, run.core)
        return sums


def weigh_on_line(Space space not None, windows, equivalent, int degree, x):
    weights = empty(x.shape)
    core_weigh_on_line(
        space.core[0], as_windows(windows, space), as_equivalent(equivalent), degree, floats(x),
        x.shape[1], floats(weights),
    )
    return weights
