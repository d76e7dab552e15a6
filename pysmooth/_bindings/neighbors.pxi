cdef extern from "neighbors/reach.hpp" nogil:
    cdef cppclass CoreCensus "pysmooth::Census":
        CoreCensus(const CorePoints&, const int64_t*, const CoreRun&) except +

    cdef cppclass ReachRequest "pysmooth::ReachRequest":
        Queries queries
        int64_t k
        double at_least
        bint exclude_location
        const int64_t* own_rows
        double* squared

    void find_reach "pysmooth::find_reach"(
        const CoreCensus&, const ReachRequest&, const CoreRun&
    ) except +

cdef extern from "neighbors/neighbor_rows.hpp" nogil:
    cdef cppclass NeighborRequest "pysmooth::NeighborRequest":
        Queries queries
        const int64_t* starts
        const int64_t* members
        const double* squared_radii
        const int64_t* offsets
        int64_t k
        double* distances
        int64_t* rows

    void core_find_neighbors "pysmooth::find_neighbors"(
        const CorePoints&, const NeighborRequest&, const CoreRun&
    ) except +
    void core_list_members "pysmooth::list_members"(
        const int64_t*, int64_t, int64_t, int64_t*, int64_t*
    )

cdef extern from "neighbors/rank_errors.hpp" nogil:
    cdef cppclass RankRequest "pysmooth::RankRequest":
        Queries queries
        const int64_t* own_points
        const double* squared_radii
        const int64_t* counts
        const double* weights
        const double* y
        int responses
        int64_t most
        double* errors

    void core_add_rank_errors "pysmooth::add_rank_errors"(
        const CorePoints&, const RankRequest&, const CoreRun&
    ) except +

cdef extern from "neighbors/cover.hpp" nogil:
    int64_t core_find_cover "pysmooth::find_cover"(
        const CorePoints&, double, int64_t*, const CoreRun&
    ) except +


cdef inline const int64_t* integers_or_null(const int64_t[::1] array) noexcept:
    return <const int64_t*>NULL if array is None else &array[0]


cdef class Census:
    """How many rows each of a set of points stands for."""

    cdef CoreCensus* core
    cdef Points points

    def __cinit__(self, Points points not None, const int64_t[::1] counts, Run run not None):
        self.points = points
        cdef const int64_t* first = integers_or_null(counts)
        with nogil:
            self.core = new CoreCensus(points.core[0], first, run.core)

    def __dealloc__(self):
        del self.core

    def reach(
        self,
        const double[:, ::1] at,
        int64_t k,
        double at_least,
        bint exclude_location,
        const int64_t[::1] own_rows,
        double[::1] squared not None,
        Run run not None,
    ):
        cdef ReachRequest request
        request.queries = self.points.queries(at)
        request.k = k
        request.at_least = at_least
        request.exclude_location = exclude_location
        request.own_rows = integers_or_null(own_rows)
        request.squared = &squared[0]
        with nogil:
            find_reach(self.core[0], request, run.core)


def find_neighbors(
    Points points not None,
    const int64_t[::1] starts,
    const int64_t[::1] members,
    const double[:, ::1] at,
    const double[::1] squared_radii,
    const int64_t[::1] offsets,
    int64_t k,
    double[::1] distances not None,
    int64_t[::1] rows not None,
    Run run not None,
):
    """Fill the outputs; csrc/neighbors/neighbor_rows.hpp explains the arguments."""
    cdef NeighborRequest request
    request.queries = points.queries(at)
    request.starts = integers_or_null(starts)
    request.members = integers_or_null(members)
    request.squared_radii = <const double*>NULL if squared_radii is None else &squared_radii[0]
    request.offsets = integers_or_null(offsets)
    request.k = k
    request.distances = &distances[0]
    request.rows = &rows[0]
    with nogil:
        core_find_neighbors(points.core[0], request, run.core)


def list_members(
    const int64_t[::1] group_of_row not None,
    int64_t[::1] starts not None,
    int64_t[::1] members not None,
):
    with nogil:
        core_list_members(
            &group_of_row[0], group_of_row.shape[0], starts.shape[0] - 1, &starts[0], &members[0]
        )


def add_rank_errors(
    Points points not None,
    const int64_t[::1] counts,
    const double[::1] weights,
    const double[:, ::1] y not None,
    const double[:, ::1] at not None,
    const int64_t[::1] own_points not None,
    const double[::1] squared_radii not None,
    double[::1] errors not None,
    Run run not None,
):
    """csrc/neighbors/rank_errors.hpp explains the arguments."""
    cdef RankRequest request
    request.queries = points.queries(at)
    request.own_points = &own_points[0]
    request.squared_radii = &squared_radii[0]
    request.counts = integers_or_null(counts)
    request.weights = <const double*>NULL if weights is None else &weights[0]
    request.y = &y[0, 0]
    request.responses = y.shape[1]
    request.most = errors.shape[0]
    request.errors = &errors[0]
    with nogil:
        core_add_rank_errors(points.core[0], request, run.core)


def find_cover(
    Points points not None, double squared_radius, int64_t[::1] chosen not None, Run run not None
):
    cdef int64_t count
    with nogil:
        count = core_find_cover(points.core[0], squared_radius, &chosen[0], run.core)
    return count
