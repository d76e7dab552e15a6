cdef extern from "iterative/models.hpp" nogil:
    cdef enum Family "pysmooth::Family":
        pass

    cdef enum Extra "pysmooth::LikelihoodPass::Extra":
        pass

    cdef struct Question "pysmooth::Question":
        Where where
        int degree
        const int64_t* left_out
        int8_t* degrees

    cdef struct QuantileError "pysmooth::QuantileError":
        double share

    cdef struct Outcome "pysmooth::Outcome":
        const CoreWindowSizer* sizer
        int64_t enough

    cdef cppclass CoreLocalLikelihood "pysmooth::LocalLikelihood":
        CoreLocalLikelihood(
            const CoreWindowSizer&, Family, const double*, int, const int64_t*, vector[Outcome]
        ) except +
        int64_t width(Extra)
        HeldWindows windows(Where, const CoreRun&) except +
        void evaluate(const Question&, Extra, double*, const CoreRun&) except +

    cdef cppclass CoreLocalQuantile "pysmooth::LocalQuantile":
        CoreLocalQuantile(
            const CoreWindowSizer&, const double*, const double*, const int64_t*
        ) except +
        void evaluate(
            const Question&, const double*, int64_t, double*, QuantileError*, double, bint,
            const CoreRun&,
        ) except +

    const int kLikelihoodTerms "pysmooth::kLikelihoodTerms"
    void core_invert_links "pysmooth::invert_links"(
        Family, bint, const double*, int64_t, double*, const CoreRun&
    ) except +
    void core_likelihood_terms "pysmooth::likelihood_terms"(
        Family, const double*, const double*, int64_t, double*, const CoreRun&
    ) except +


cdef class LocalLikelihood:
    cdef unique_ptr[CoreLocalLikelihood] core
    cdef WindowSizer sizer
    cdef object held

    def __init__(self, WindowSizer sizer not None, int family, values, labels, tuple outcomes):
        self.sizer, self.held = sizer, (values, labels, outcomes)
        cdef vector[Outcome] others
        cdef WindowSizer outcome
        for outcome, enough in outcomes:
            others.push_back(Outcome(outcome.core.get(), enough))
        cdef const double* first_value = floats(values)
        cdef const int64_t* first_label = integers(labels)
        cdef int columns = values.shape[1]
        with nogil:
            self.core.reset(new CoreLocalLikelihood(
                sizer.core.get()[0], <Family>family, first_value, columns, first_label, others
            ))

    def radii(self, at, Run run not None):
        cdef Where where = self.sizer.where(at)
        cdef HeldWindows windows
        with nogil:
            windows = self.core.get().windows(where, run.core)
        radii = borrow(self, windows.squared_radii, windows.queries.count, FLOAT)
        squares = np.full(len(at), windows.squared_radius) if radii is None else radii
        return np.sqrt(squares) / self.sizer.space.scale[0]

    def evaluate(self, at, int degree, int extra, Run run not None, left_out=None):
        cdef Where where = self.sizer.where(at)
        results = empty_floats((where.count, self.core.get().width(<Extra>extra)))
        degrees = empty(where.count, SMALL_INTEGER)
        cdef Question question = Question(
            where, degree, integers(left_out), <int8_t*>octets(degrees)
        )
        cdef double* out = floats(results)
        with nogil:
            self.core.get().evaluate(question, <Extra>extra, out, run.core)
        return results, degrees


cdef class LocalQuantile:
    cdef unique_ptr[CoreLocalQuantile] core
    cdef WindowSizer sizer
    cdef object held

    def __init__(self, WindowSizer sizer not None, values, weights, labels):
        self.sizer, self.held = sizer, (values, weights, labels)
        cdef const double* first_value = floats(values)
        cdef const double* first_weight = floats(weights)
        cdef const int64_t* first_label = integers(labels)
        with nogil:
            self.core.reset(new CoreLocalQuantile(
                sizer.core.get()[0], first_value, first_weight, first_label
            ))

    def evaluate(
        self, at, int degree, levels, Run run not None, left_out=None, critical=None,
        bint informative_weights=False,
    ):
        cdef Where where = self.sizer.where(at)
        cdef int64_t count = len(levels), fields = sizeof(QuantileError) // sizeof(double)
        cdef double steps = critical or 0
        results, degrees = empty((where.count, count)), empty(where.count, SMALL_INTEGER)
        errors = empty((where.count, count, fields)) if critical else None
        cdef Question question = Question(
            where, degree, integers(left_out), <int8_t*>octets(degrees)
        )
        cdef const double* first_level = floats(levels)
        cdef double* out = floats(results)
        cdef QuantileError* out_errors = <QuantileError*>floats(errors)
        with nogil:
            self.core.get().evaluate(
                question, first_level, count, out, out_errors, steps, informative_weights, run.core
            )
        return results, degrees, errors


def invert_links(int family, links, Run run not None, bint slopes=False):
    results = empty_floats(links.shape)
    cdef const double* first = floats(links)
    cdef double* out = floats(results)
    cdef int64_t count = links.size
    with nogil:
        core_invert_links(<Family>family, slopes, first, count, out, run.core)
    return results


def likelihood_terms(int family, links, values, Run run not None):
    cdef int64_t count = len(links)
    results = empty((count, kLikelihoodTerms))
    cdef const double* first_link = floats(links)
    cdef const double* first_value = floats(values)
    cdef double* out = floats(results)
    with nogil:
        core_likelihood_terms(<Family>family, first_link, first_value, count, out, run.core)
    return results
