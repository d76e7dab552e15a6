cdef extern from "models/groups.hpp" nogil:
    cdef struct GroupModel "pysmooth::GroupModel":
        Model model
        int iterations
        bint by_span

    cdef struct Asked "pysmooth::GroupSmoothers::Asked":
        const double* at
        const int64_t* firsts
        const int64_t* starts

    cdef cppclass CoreGroupSmoothers "pysmooth::GroupSmoothers":
        CoreGroupSmoothers(
            Observations, const int64_t*, int64_t, GroupModel, int64_t*, double*
        ) except +
        vector[Searched] search(bint, bint, uint8_t*, const CoreRun&) except +
        void fit(double*, const CoreRun&) except +
        void predict(Asked, double*, uint8_t*, const CoreRun&) except +


cdef class GroupSmoothers:
    cdef unique_ptr[CoreGroupSmoothers] core
    cdef object held
    cdef tuple shape

    def __cinit__(
        self, x, y, weights, starts, kernel, int degree, min_neighbors, int iterations,
        bint by_span, sizes,
    ):
        self.held, self.shape = (x, y, weights, starts, min_neighbors, sizes), y.shape
        cdef Model model = Model(Kernel(kernel[0], kernel[1]), degree, 0, True)
        self.core.reset(new CoreGroupSmoothers(
            as_observations(x, y, weights), integers(starts), len(sizes),
            GroupModel(model, iterations, by_span), integers(min_neighbors), floats(sizes),
        ))

    def search(self, bint ordinary, bint free_neighbors, suspects, Run run not None):
        cdef vector[Searched] searches
        cdef uint8_t* flags = octets(suspects)
        with nogil:
            searches = self.core.get().search(ordinary, free_neighbors, flags, run.core)
        starts = np.zeros(searches.size() + 1, INTEGER)
        cdef int64_t* start = integers(starts)
        cdef size_t group, i
        for group in range(searches.size()):
            start[group + 1] = start[group] + searches[group].lengths.size()
        curves = empty((start[searches.size()], 2))
        cdef double* out = floats(curves)
        for group in range(searches.size()):
            for i in range(searches[group].lengths.size()):
                out[0], out[1] = searches[group].lengths[i], searches[group].scores[i]
                out += 2
        return starts, curves

    def fit(self, Run run not None):
        fitted = np.full(self.shape, np.nan)
        cdef double* out = floats(fitted)
        with nogil:
            self.core.get().fit(out, run.core)
        return fitted

    def predict(self, at, firsts, starts, served, Run run not None):
        estimates = np.full((starts[len(served)], self.shape[1]), np.nan)
        cdef Asked asked = Asked(floats(at), integers(firsts), integers(starts))
        cdef double* out = floats(estimates)
        cdef uint8_t* flags = octets(served)
        with nogil:
            self.core.get().predict(asked, out, flags, run.core)
        return estimates
