cdef extern from "tuning/pilot.hpp" nogil:
    int64_t CORE_FEWEST_POINTS "pysmooth::kFewestPoints"

    cdef struct LinePoints "pysmooth::LinePoints":
        const double* x
        const double* weights
        const double* y
        int64_t count, stride
        double within, within_freedom
        bint ties_share

    cdef cppclass CorePilot "pysmooth::Pilot":
        CorePilot(const LinePoints&, double, bint) except +
        void evaluate(const double*, int64_t, double*)
        double dispersion, freedom
        double noise()

cdef extern from "tuning/closest_window.hpp" nogil:
    vector[double] core_probe_places "pysmooth::probe_places"(
        const double*, int64_t, double, bint
    ) except +
    double core_narrowest_length "pysmooth::narrowest_length"(const double*, int64_t) except +
    vector[int64_t] core_neighbor_candidates "pysmooth::neighbor_candidates"(
        int64_t, int64_t, int, const CoreLocations&
    ) except +

    cdef cppclass WindowSearch "pysmooth::WindowSearch":
        Score of_size, of_neighbors
        const double* distances
        const double* radii
        int64_t probes
        double low, high
        vector[int64_t] neighbors

    cdef cppclass ClosestWindow "pysmooth::ClosestWindow":
        Searched sizes
        int64_t neighbors

    ClosestWindow core_closest_window "pysmooth::closest_window"(const WindowSearch&) except +

cdef extern from "models/closest_polynomial.hpp" nogil:
    cdef cppclass PolynomialSearch "pysmooth::PolynomialSearch":
        Model model
        bint by_span
        double low, high
        vector[int64_t] neighbors
        const double* at
        const double* values
        int64_t probes
        double noise

    ClosestWindow core_closest_polynomial "pysmooth::closest_polynomial"(
        const CoreHeldOut&, const PolynomialSearch&, const CoreRun&
    ) except +

FEWEST_POINTS = CORE_FEWEST_POINTS


cdef class Pilot:
    cdef unique_ptr[CorePilot] core
    cdef readonly double dispersion, freedom, noise

    def __cinit__(self, x, y, weights, within=(0, 0, 0), double least=0, bint known=False):
        if len(x) < CORE_FEWEST_POINTS or len(y) != len(x):
            raise ValueError("a pilot needs more points, with one response each")
        cdef LinePoints points = LinePoints(
            floats(x), floats(weights), floats(y), len(x), 1, within[0], within[1], within[2]
        )
        with nogil:
            self.core.reset(new CorePilot(points, least, known))
        self.dispersion, self.freedom = self.core.get().dispersion, self.core.get().freedom
        self.noise = self.core.get().noise()

    def __call__(self, at):
        values = empty((len(at),))
        self.core.get().evaluate(floats(at), len(at), floats(values))
        return values


def probe_places(x, double freedom, bint bridged):
    return np.array(core_probe_places(floats(x), len(x), freedom, bridged))


def narrowest_length(x):
    if len(x) < 2:
        raise ValueError("a step needs two points")
    return core_narrowest_length(floats(x), len(x))


def neighbor_candidates(int64_t usual, int64_t least, int degree, Locations locations not None):
    return core_neighbor_candidates(usual, least, degree, locations.core[0])


cdef tuple as_choice(const ClosestWindow& found):
    sizes, scores = np.array(found.sizes.lengths), np.array(found.sizes.scores)
    return found.sizes.best, found.neighbors, sizes, scores


def closest_window(of_size, of_neighbors, distances, radii, double low, double high, neighbors):
    cdef WindowSearch search
    search.of_size, search.of_neighbors = as_score(of_size), as_score(of_neighbors)
    search.distances, search.radii, search.probes = floats(distances), floats(radii), len(radii)
    search.low, search.high, search.neighbors = low, high, neighbors
    return as_choice(core_closest_window(search))


def closest_polynomial(
    HeldOut data not None, window, target, double low, double high, neighbors, Run run not None
):
    cdef PolynomialSearch search
    at, values, search.noise = target
    search.model, search.by_span = as_model(window, data.locations()), window.span is not None
    search.low, search.high, search.neighbors = low, high, neighbors
    search.at, search.values, search.probes = floats(at), data.entries(values, len(at)), len(at)
    cdef ClosestWindow found
    with nogil:
        found = core_closest_polynomial(data.core.get()[0], search, run.core)
    return as_choice(found)
