cdef extern from "neighbors/reach.hpp" nogil:
    cdef cppclass CoreCensus "pysmooth::Census":
        CoreCensus(const CorePoints&, const int64_t*, const CoreRun&) except +

    cdef cppclass ReachRequest "pysmooth::ReachRequest":
        Queries queries
        int64_t k
        double at_least
        bint exclude_location
        double* squared

    void find_reach "pysmooth::find_reach"(
        const CoreCensus&, const ReachRequest&, const CoreRun&
    ) except +


cdef class Census:
    """How many rows each of a set of points stands for."""

    cdef CoreCensus* core
    cdef Points points

    def __cinit__(self, Points points not None, const int64_t[::1] counts, Run run not None):
        self.points = points
        cdef const int64_t* first = <const int64_t*>NULL if counts is None else &counts[0]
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
        double[::1] squared not None,
        Run run not None,
    ):
        cdef ReachRequest request
        request.queries = self.points.queries(at)
        request.k = k
        request.at_least = at_least
        request.exclude_location = exclude_location
        request.squared = &squared[0]
        with nogil:
            find_reach(self.core[0], request, run.core)
