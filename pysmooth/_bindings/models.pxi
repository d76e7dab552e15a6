from libcpp.vector cimport vector

cdef extern from "models/smoother.hpp" nogil:
    cdef struct Model "pysmooth::Model":
        Kernel kernel
        int degree
        int64_t min_neighbors
        bint limit_leverage

    cdef enum SizeKind "pysmooth::WindowSize::Kind":
        SPAN "pysmooth::WindowSize::kSpan"
        STEPS "pysmooth::WindowSize::kSteps"

    cdef cppclass WindowSize "pysmooth::WindowSize":
        SizeKind kind
        double span
        vector[double] borders, lengths

    cdef cppclass HeldWindows "pysmooth::HeldWindows"(Windows):
        pass

    cdef cppclass RobustPasses "pysmooth::RobustPasses":
        int passes() const
        const double* weights(int) const
        bint ran_dry
        int64_t most_empty

    cdef struct Where "pysmooth::Where":
        bint at_rows
        const double* at
        int64_t count

    cdef cppclass WindowRule "pysmooth::WindowRule":
        pass

    cdef cppclass CoreWindowSizer "pysmooth::WindowSizer":
        CoreWindowSizer(
            const CoreLocations&, const CoreSpace&, Model, WindowSize, const double*
        ) except +
        HeldWindows windows(Where, const CoreRun&) except +
        const WindowRule rule

    cdef cppclass CoreSmoother "pysmooth::Smoother"(CoreWindowSizer):
        CoreSmoother(
            const CoreLocations&, const CoreSpace&, Model, WindowSize, const double*, const double*,
            int, int, const CoreRun&,
        ) except +
        void evaluate(Where, int, double*, int8_t*, const CoreRun&) except +
        void leverages(Where, const RobustPasses*, double*, const CoreRun&) except +
        const RobustPasses& passes(int)

cdef extern from "models/bridges.hpp" nogil:
    cdef cppclass CoreBridges "pysmooth::Bridges":
        CoreBridges(const WindowRule&, const CoreRun&) except +
        void blend(const double*, int64_t, const double*, int64_t, int, double*)
        vector[double] anchors

cdef extern from "models/leave_out.hpp" nogil:
    cdef enum Unit "pysmooth::LeaveOut::Unit":
        LOCATION "pysmooth::LeaveOut::kLocation"
        ROW "pysmooth::LeaveOut::kRow"

    cdef struct Results "pysmooth::LeaveOut::Results":
        const int64_t* chosen
        int64_t count
        double* predictions
        double* leverages

    cdef cppclass CoreLeaveOut "pysmooth::LeaveOut":
        CoreLeaveOut(
            const CoreLocations&, const CoreSpace&, Model, const double*, const double*, int, Unit,
            double, double, const CoreRun&,
        ) except +
        void at_radius(double, const Results&, const CoreRun&) except +
        void at_span(double, const Results&, const CoreRun&) except +

cdef extern from "models/summary.hpp" nogil:
    cdef struct Summary "pysmooth::Summary":
        int64_t count
        int dim, degree, responses
        double* centres
        double* units
        double* moments
        double* log2_factors
        int64_t* response_exponents
        double sphere

    void core_clear_summary "pysmooth::clear_summary"(const Summary&, const double*) except +
    void core_summarise "pysmooth::summarise"(
        const double*, const double*, const double*, int64_t, const double*, const double*, Kernel,
        Geometry, const Summary&, const CoreRun&,
    ) except +
    void core_merge_summaries "pysmooth::merge_summaries"(
        const Summary&, const Summary&, const Summary&
    ) except +
    void core_solve_summary "pysmooth::solve_summary"(
        const Summary&, const double*, double*, const CoreRun&
    ) except +


cdef Model as_model(window, Locations locations) except *:
    power, exponent = window.kernel
    min_neighbors = min(window.min_neighbors, <object>locations.core.rows)
    return Model(Kernel(power, exponent), window.degree, min_neighbors, window.limit_leverage)


cdef WindowSize as_size(window) except *:
    cdef WindowSize size
    if window.span is not None:
        size.kind, size.span = SPAN, window.span
    elif window.local is not None:
        size.kind, size.borders, size.lengths = STEPS, window.local.borders, window.local.steps
    return size


cdef class WindowSizer:
    cdef unique_ptr[CoreWindowSizer] core
    cdef readonly Locations locations
    cdef readonly Space space
    cdef readonly object window
    cdef object weights

    def __init__(self, Locations locations not None, Space space not None, window, weights):
        self.locations, self.space, self.window, self.weights = locations, space, window, weights
        cdef Model model = as_model(window, locations)
        cdef WindowSize size = as_size(window)
        cdef const double* first_weight = floats(weights)
        with nogil:
            self.core.reset(
                new CoreWindowSizer(locations.core[0], space.core[0], model, size, first_weight)
            )

    cdef Where where(self, at) except *:
        return Where(at is None, floats(at), self.locations.core.rows if at is None else len(at))

    def windows(self, at, Run run not None):
        cdef Where where = self.where(at)
        cdef HeldWindows windows
        with nogil:
            windows = self.core.get().windows(where, run.core)
        radii = borrow(self, windows.squared_radii, windows.queries.count, FLOAT)
        radii = radii if radii is None or at is None else radii.copy()
        sized = windows.squared_radius, radii, <int>windows.sizing
        return self.window.kernel, self.space.place(at), *sized, None, None, self.space.codes_of(at)


cdef class Smoother(WindowSizer):
    # The object that `core` owns.
    cdef CoreSmoother* fit
    cdef object y
    cdef int responses

    def __init__(
        self, Locations locations not None, Space space not None, window, weights, y,
        Run run not None, int iterations=0,
    ):
        self.locations, self.space, self.window = locations, space, window
        self.weights, self.y, self.responses = weights, y, y.shape[1]
        cdef Model model = as_model(window, locations)
        cdef WindowSize size = as_size(window)
        cdef const double* first_weight = floats(weights)
        cdef const double* first_y = floats(y)
        with nogil:
            self.fit = new CoreSmoother(
                locations.core[0], space.core[0], model, size, first_weight, first_y,
                self.responses, iterations, run.core,
            )
            self.core.reset(self.fit)

    def evaluate(self, at, int order, Run run not None):
        cdef Where where = self.where(at)
        values = empty_floats((where.count, self.responses) + (self.space.core.dim,) * order)
        degrees = empty(where.count, SMALL_INTEGER)
        cdef double* out = floats(values)
        cdef int8_t* out_degrees = <int8_t*>octets(degrees)
        with nogil:
            self.fit.evaluate(where, order, out, out_degrees, run.core)
        return values, degrees

    def leverages(self, at, Run run not None, response=None):
        cdef Where where = self.where(at)
        cdef const RobustPasses* passes = NULL
        if response is not None:
            passes = &self.fit.passes(response)
        leverages = empty(where.count)
        cdef double* out = floats(leverages)
        with nogil:
            self.fit.leverages(where, passes, out, run.core)
        return leverages

    def passes(self, int response):
        cdef const RobustPasses* passes = &self.fit.passes(response)
        cdef int done = passes.passes()
        weights = borrow(self, passes.weights(done), self.locations.core.rows, FLOAT)
        return done, weights, passes.ran_dry, passes.most_empty


cdef class Bridges:
    cdef unique_ptr[CoreBridges] core
    cdef object estimates

    def __init__(self, WindowSizer sizer not None, estimate, Run run not None):
        with nogil:
            self.core.reset(new CoreBridges(sizer.core.get().rule, run.core))
        cdef CoreBridges* core = self.core.get()
        if core.anchors.size():
            anchors = borrow(self, core.anchors.data(), core.anchors.size(), FLOAT)
            self.estimates = np.ascontiguousarray(estimate(anchors[:, None], run))

    def blend(self, at, results, int order):
        if self.estimates is None:
            return results
        results = np.ascontiguousarray(results)
        cdef int64_t width = self.estimates[0].size, count = len(at)
        cdef const double* estimates = floats(self.estimates)
        cdef const double* first_at = floats(at)
        cdef double* out = floats(results)
        with nogil:
            self.core.get().blend(estimates, width, first_at, count, order, out)
        return results


cdef class LeaveOut:
    cdef unique_ptr[CoreLeaveOut] core
    cdef object held
    cdef int64_t size
    cdef int responses
    cdef bint by_span

    def __init__(
        self, Locations locations not None, Space space not None, window, weights, y,
        Run run not None, *, bint by_location, double least, double least_response,
    ):
        self.held, self.size, self.responses = (locations, space, weights, y), len(y), y.shape[1]
        self.by_span = window.span is not None
        cdef Unit unit = LOCATION if by_location else ROW
        cdef Model core_model = as_model(window, locations)
        cdef const double* first_weight = floats(weights)
        cdef const double* first_y = floats(y)
        with nogil:
            self.core.reset(new CoreLeaveOut(
                locations.core[0], space.core[0], core_model, first_weight, first_y, self.responses,
                unit, least, least_response, run.core,
            ))

    def predict(self, double size, chosen, Run run not None):
        count = self.size if chosen is None else len(chosen)
        predictions = empty_floats((count, self.responses))
        cdef Results results = Results(integers(chosen), count, floats(predictions), NULL)
        with nogil:
            if self.by_span:
                self.core.get().at_span(size, results, run.core)
            else:
                self.core.get().at_radius(size, results, run.core)
        return predictions


cdef Summary as_summary(arrays, int degree, geometry=None) except *:
    centres, units, moments, log2_factors, exponents = arrays
    return Summary(
        len(centres), len(units), degree, len(exponents), floats(centres), floats(units),
        floats(moments), floats(log2_factors), integers(exponents),
        0 if geometry is None else geometry.radius,
    )


def clear_summary(summary, int degree, at):
    core_clear_summary(as_summary(summary, degree), floats(at))


def summarise(
    summary, int degree, at, x, y, weights, bandwidth, kernel, geometry, Run run not None
):
    cdef Summary out = as_summary(summary, degree, geometry)
    cdef Geometry roles = as_geometry(geometry)
    cdef Kernel profile = Kernel(kernel[0], kernel[1])
    cdef int64_t rows = len(x)
    cdef const double* first_x = floats(x)
    cdef const double* first_y = floats(y)
    cdef const double* first_weight = floats(weights)
    cdef const double* queries = floats(at)
    cdef const double* lengths = floats(bandwidth)
    with nogil:
        core_summarise(
            first_x, first_y, first_weight, rows, queries, lengths, profile, roles, out, run.core
        )


def merge_summaries(merged, int degree, first, second):
    cdef Summary out = as_summary(merged, degree)
    cdef Summary one = as_summary(first, degree), other = as_summary(second, degree)
    with nogil:
        core_merge_summaries(one, other, out)


def solve_summary(summary, int degree, at, geometry, Run run not None):
    cdef Summary core = as_summary(summary, degree, geometry)
    estimates = empty((core.count, core.responses))
    cdef const double* queries = floats(at)
    cdef double* out = floats(estimates)
    with nogil:
        core_solve_summary(core, queries, out, run.core)
    return estimates
