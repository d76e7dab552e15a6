from libcpp.optional cimport optional

cdef extern from "tuning/line_search.hpp" nogil:
    double CORE_CONVERGED "pysmooth::kConverged"
    bint core_beats "pysmooth::beats"(double, double)

    cdef cppclass Score "pysmooth::Score":
        pass

    cdef cppclass CoreLine "pysmooth::Line":
        CoreLine(Score) except +
        double visit(double) except +
        int64_t best()
        void descend(const vector[double]&, int64_t) except +
        void polish(double, double, int) except +
        vector[double] places, scores

    cdef cppclass LengthSearch "pysmooth::LengthSearch":
        Score score, screen
        double low, high, rows
        optional[double] unit
        bint converge

    cdef cppclass Searched "pysmooth::Searched":
        double best
        vector[double] lengths, scores

    Searched core_search_length "pysmooth::search_length"(const LengthSearch&) except +

ctypedef int (*ForeignCall)(void*, double, double*) noexcept

cdef extern from "tuning/foreign_score.hpp":
    Score foreign_score "pysmooth::foreign_score"(ForeignCall, void*)

cdef extern from "tuning/held_out.hpp" nogil:
    int64_t CORE_FEW_LOCATIONS "pysmooth::kFewLocations"

    cdef struct Observations "pysmooth::Observations":
        const double* x
        const double* y
        const double* weights
        int64_t rows
        int dim, responses

    cdef cppclass SortedRows "pysmooth::SortedRows":
        Buffer[int64_t] order
        Buffer[double] x, y, weights
        double unit

    cdef struct LengthRange "pysmooth::HeldOut::LengthRange":
        double low, spread, high

    cdef cppclass CoreHeldOut "pysmooth::HeldOut":
        CoreHeldOut(const Observations&, bint, const CoreRun&) except +
        double score_locations(const double*, const int64_t*, int64_t) except +
        double score_rows(const double*) except +
        double squares_within(int)
        LengthRange length_range(int, const CoreRun&) except +
        SortedRows sorted
        CoreLocations locations
        CorePooled pooled
        int varying_columns
        bint by_location
        double typical_response

cdef extern from "models/squared_error.hpp" nogil:
    cdef cppclass CoreSquaredError "pysmooth::SquaredError":
        CoreSquaredError(
            const CoreHeldOut&, const CoreSpace&, Model, bint, bint, double, const CoreRun&
        ) except +
        double score(double, const int64_t*, int64_t, const CoreRun&) except +

CONVERGED, FEW_LOCATIONS = CORE_CONVERGED, CORE_FEW_LOCATIONS


def beats(double score, double other):
    return core_beats(score, other)


cdef int call_score(void* function, double value, double* score) except -1:
    # The exception stays set while the core unwinds, and `except +` then lets it through.
    score[0] = (<object>function)(value)
    return 0


cdef Score as_score(function):
    return foreign_score(<ForeignCall>call_score, <void*>function)


cdef class Line:
    cdef unique_ptr[CoreLine] core
    cdef object score

    def __cinit__(self, score):
        self.score = score
        self.core.reset(new CoreLine(as_score(score)))

    def visit(self, double place):
        return self.core.get().visit(place)

    def best(self):
        cdef CoreLine* line = self.core.get()
        if line.places.empty():
            raise ValueError("no place has been scored")
        return line.places[line.best()], line.scores[line.best()]

    def descend(self, grid, int64_t start):
        self.core.get().descend(grid, start)

    def polish(self, double place, double precision, int steps):
        self.core.get().polish(place, precision, steps)


def search_length(score, double low, double high, double rows, unit, screen, bint converge):
    cdef LengthSearch search
    search.score, search.converge = as_score(score), converge
    search.low, search.high, search.rows = low, high, rows
    if unit is not None:
        search.unit = <double>unit
    if screen is not None:
        search.screen = as_score(screen)
    cdef Searched searched = core_search_length(search)
    return searched.best, np.array(searched.lengths), np.array(searched.scores)


cdef Observations as_observations(x, y, weights) except *:
    return Observations(floats(x), floats(y), floats(weights), len(x), x.shape[1], y.shape[1])


cdef class BorrowedLocations(Locations):
    """The locations of a `HeldOut`, which `row_x` keeps alive."""

    def __dealloc__(self):
        self.core = NULL


cdef class HeldOut:
    cdef unique_ptr[CoreHeldOut] core
    cdef int responses
    cdef readonly double unit, typical_response
    cdef readonly int varying_columns
    cdef readonly bint by_location

    def __cinit__(self, x, y, weights, Run run not None, bint ordinary):
        cdef Observations given = as_observations(x, y, weights)
        self.responses = given.responses
        with nogil:
            self.core.reset(new CoreHeldOut(given, ordinary, run.core))
        cdef CoreHeldOut* core = self.core.get()
        self.unit, self.typical_response = core.sorted.unit, core.typical_response
        self.varying_columns, self.by_location = core.varying_columns, core.by_location

    cdef tuple weights_and_y(self, const double* weights, const double* y, int64_t count):
        cdef int width = self.responses
        responses = borrow(self, y, count * width, FLOAT).reshape(count, width)
        return borrow(self, weights, count, FLOAT), responses

    def rows(self):
        cdef CoreHeldOut* core = self.core.get()
        cdef int64_t count = core.locations.rows
        x = borrow(self, core.sorted.x.data(), core.sorted.x.size(), FLOAT).reshape(count, -1)
        return x, *self.weights_and_y(core.sorted.weights.data(), core.sorted.y.data(), count)

    def locations(self):
        cdef Locations locations = BorrowedLocations.__new__(BorrowedLocations)
        locations.row_x = self.rows()[0]
        locations.core = <CoreLocations*>&self.core.get().locations
        return locations

    def pooled(self):
        cdef CoreHeldOut* core = self.core.get()
        return self.weights_and_y(core.pooled.weights, core.pooled.y, core.locations.size)

    def order(self):
        cdef CoreHeldOut* core = self.core.get()
        return borrow(self, core.sorted.order.data(), core.locations.rows, INTEGER)

    cdef const double* entries(self, values, int64_t count) except? NULL:
        if values.shape != (count, self.responses):
            raise ValueError(f"{count} predictions are needed; got shape {values.shape}")
        return floats(values)

    def score_locations(self, predictions, chosen):
        cdef int64_t count = self.core.get().locations.size if chosen is None else len(chosen)
        cdef const double* first = self.entries(predictions, count)
        cdef const int64_t* first_chosen = integers(chosen)
        cdef double score
        with nogil:
            score = self.core.get().score_locations(first, first_chosen, count)
        return score

    def score_rows(self, predictions):
        cdef const double* first = self.entries(predictions, self.core.get().locations.rows)
        cdef double score
        with nogil:
            score = self.core.get().score_rows(first)
        return score

    def squares_within(self, int response):
        return self.core.get().squares_within(response)

    def length_range(self, int column, Run run not None):
        cdef LengthRange lengths
        with nogil:
            lengths = self.core.get().length_range(column, run.core)
        return lengths.low, lengths.spread, lengths.high


cdef class SquaredError:
    cdef unique_ptr[CoreSquaredError] core
    cdef object held

    def __cinit__(
        self, HeldOut data not None, Space space not None, window, bint by_location, double least,
        Run run not None,
    ):
        self.held = data, space
        cdef Model model = as_model(window, data.locations())
        cdef bint by_span = window.span is not None
        with nogil:
            self.core.reset(new CoreSquaredError(
                data.core.get()[0], space.core[0], model, by_span, by_location, least, run.core
            ))

    def score(self, double size, chosen, Run run not None):
        cdef const int64_t* first = integers(chosen)
        cdef int64_t count = 0 if chosen is None else len(chosen)
        cdef double score
        with nogil:
            score = self.core.get().score(size, first, count, run.core)
        return score
