cdef extern from "neighbors/reach.hpp" nogil:
    cdef cppclass CoreCensus "pysmooth::Census":
        CoreCensus(const CoreSpace&, const int64_t*, const CoreRun&) except +

    cdef struct ReachRequest "pysmooth::ReachRequest":
        Queries queries
        int64_t k
        double at_least
        bint exclude_location
        const int64_t* own_points
        double* squared

    void find_reach "pysmooth::find_reach"(
        const CoreCensus&, const ReachRequest&, const CoreRun&
    ) except +

cdef extern from "neighbors/finder.hpp" nogil:
    cdef struct Radii "pysmooth::Finder::Radii":
        const double* lengths
        bint shared

    cdef cppclass CoreFinder "pysmooth::Finder":
        CoreFinder(const double*, int64_t, int, const CoreRun&, Geometry) except +
        void count(Queries, Radii, int64_t*, const CoreRun&) except +
        void within(Queries, Radii, const int64_t*, double*, int64_t*, const CoreRun&) except +
        void nearest(Queries, int64_t, double*, int64_t*, const CoreRun&) except +
        int64_t cover(double, int64_t*, const CoreRun&) except +
        CoreLocations locations
        CoreSpace space

cdef extern from "neighbors/neighbor_rows.hpp" nogil:
    void core_drop_own_rows "pysmooth::drop_own_rows"(int64_t, int64_t, double*, int64_t*)

cdef extern from "neighbors/rank_errors.hpp" nogil:
    cdef struct RankRequest "pysmooth::RankRequest":
        Queries queries
        const int64_t* own_points
        const double* squared_radii
        const int64_t* counts
        const double* weights
        const double* y
        int responses
        int64_t most
        double* errors

    void add_rank_errors "pysmooth::add_rank_errors"(
        const CoreSpace&, const RankRequest&, const CoreRun&
    ) except +


cdef class Census:
    cdef unique_ptr[CoreCensus] core
    cdef Space space
    cdef object counts

    def __init__(self, Space space not None, counts, Run run not None):
        self.space, self.counts = space, counts
        cdef const int64_t* first = integers(counts)
        with nogil:
            self.core.reset(new CoreCensus(space.core[0], first, run.core))

    def reach(
        self, at, int64_t k, Run run not None, *, double at_least=0, bint exclude_location=False,
        own_points=None,
    ):
        cdef Queries queries = self.space.queries(at)
        squared = empty(queries.count)
        cdef ReachRequest request = ReachRequest(
            queries, k, at_least, exclude_location, integers(own_points), floats(squared)
        )
        with nogil:
            find_reach(self.core.get()[0], request, run.core)
        return squared

    def rank_errors(
        self, weights, y, at, own_points, squared_radii, int64_t most, Run run not None
    ):
        errors = np.zeros(most)
        cdef RankRequest request = RankRequest(
            self.space.queries(at), integers(own_points), floats(squared_radii),
            integers(self.counts), floats(weights), floats(y), y.shape[1], most, floats(errors),
        )
        with nogil:
            add_rank_errors(self.space.core[0], request, run.core)
        return errors


cdef class Finder:
    cdef unique_ptr[CoreFinder] core
    cdef object x

    def __init__(self, x, geometry, Run run not None):
        self.x = x
        cdef Geometry roles = as_geometry(geometry)
        cdef const double* first = floats(x)
        cdef int64_t rows = len(x)
        cdef int dim = x.shape[1]
        with nogil:
            self.core.reset(new CoreFinder(first, rows, dim, run.core, roles))

    cdef Queries queries(self, at) except *:
        if at is None:
            return self.core.get().space.own_points()
        return Queries(floats(at), len(at), False, NULL)

    def count(self, at, radius, Run run not None):
        counts = empty(len(self.x if at is None else at), INTEGER)
        cdef Queries queries = self.queries(at)
        cdef Radii radii = Radii(floats(radius), radius.ndim == 0)
        cdef int64_t* out = integers(counts)
        with nogil:
            self.core.get().count(queries, radii, out, run.core)
        return counts

    def within(self, at, radius, counts, Run run not None):
        offsets = np.concatenate([[0], np.cumsum(counts)])
        distances, rows = empty(offsets[len(counts)]), empty(offsets[len(counts)], INTEGER)
        cdef Queries queries = self.queries(at)
        cdef Radii radii = Radii(floats(radius), radius.ndim == 0)
        cdef const int64_t* starts = integers(offsets)
        cdef double* lengths = floats(distances)
        cdef int64_t* numbers = integers(rows)
        with nogil:
            self.core.get().within(queries, radii, starts, lengths, numbers, run.core)
        return distances, rows

    def nearest(self, at, int64_t k, Run run not None):
        shape = len(self.x if at is None else at), k
        distances, rows = empty(shape), empty(shape, INTEGER)
        cdef Queries queries = self.queries(at)
        cdef double* lengths = floats(distances)
        cdef int64_t* numbers = integers(rows)
        with nogil:
            self.core.get().nearest(queries, k, lengths, numbers, run.core)
        return distances, rows

    def cover(self, double radius, Run run not None):
        chosen = empty(len(self.x), INTEGER)
        cdef int64_t* out = integers(chosen)
        cdef int64_t count
        with nogil:
            count = self.core.get().cover(radius, out, run.core)
        return chosen[:count].copy()


def drop_own_rows(distances, rows):
    cdef int64_t queries = len(rows), k = rows.shape[1] - 1
    cdef double* lengths = floats(distances)
    cdef int64_t* numbers = integers(rows)
    with nogil:
        core_drop_own_rows(queries, k, lengths, numbers)
    return tuple([part.reshape(-1)[:queries * k].reshape(queries, k) for part in (distances, rows)])
