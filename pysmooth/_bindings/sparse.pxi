cdef extern from "neighbors/sparse_finder.hpp" nogil:
    cdef struct SparseRows "pysmooth::SparseRows":
        const int64_t* starts
        const int64_t* columns
        const double* values
        const float* singles
        int64_t count

    cdef struct SparseTotals "pysmooth::SparseFinder::Totals":
        const double* values
        int columns
        const int64_t* ks
        int64_t k_count
        const int64_t* labels
        const int64_t* own_labels
        const int64_t* own_counts
        double* sums

    const double SHORT_SHARE "pysmooth::kShortShare"

    cdef cppclass CoreSparseFinder "pysmooth::SparseFinder":
        CoreSparseFinder(const SparseRows&, Norm, const CoreRun&, double) except +
        void count(const SparseRows&, Radii, int64_t*, const CoreRun&) except +
        void within(
            const SparseRows&, Radii, const int64_t*, double*, int64_t*, const CoreRun&
        ) except +
        void nearest(const SparseRows&, int64_t, double*, int64_t*, const CoreRun&) except +
        int64_t cover(double, int64_t*, const CoreRun&) except +
        void add_up(const SparseRows&, const SparseTotals&, const CoreRun&) except +


cdef SparseRows sparse_rows(x) except *:
    # The result points into the arrays of x.
    cdef SparseRows rows
    rows.starts, rows.columns, rows.count = integers(x.starts), integers(x.columns), len(x)
    find_reals(x.values, &rows.values, &rows.singles)
    return rows


cdef class SparseFinder:
    cdef unique_ptr[CoreSparseFinder] core
    cdef object x

    def __init__(self, x, int norm, Run run not None, *, double short_share=SHORT_SHARE):
        self.x = x
        cdef SparseRows rows = sparse_rows(x)
        with nogil:
            self.core.reset(new CoreSparseFinder(rows, <Norm>norm, run.core, short_share))

    cdef SparseRows queries(self, at) except *:
        return sparse_rows(self.x if at is None else at)

    def count(self, at, radius, Run run not None):
        cdef SparseRows queries = self.queries(at)
        counts = empty(queries.count, INTEGER)
        cdef Radii radii = Radii(floats(radius), radius.ndim == 0)
        cdef int64_t* out = integers(counts)
        with nogil:
            self.core.get().count(queries, radii, out, run.core)
        return counts

    def within(self, at, radius, counts, Run run not None):
        offsets = np.concatenate([[0], np.cumsum(counts)])
        distances, rows = empty(offsets[len(counts)]), empty(offsets[len(counts)], INTEGER)
        cdef SparseRows queries = self.queries(at)
        cdef Radii radii = Radii(floats(radius), radius.ndim == 0)
        cdef const int64_t* starts = integers(offsets)
        cdef double* lengths = floats(distances)
        cdef int64_t* numbers = integers(rows)
        with nogil:
            self.core.get().within(queries, radii, starts, lengths, numbers, run.core)
        return distances, rows

    def nearest(self, at, int64_t k, Run run not None):
        cdef SparseRows queries = self.queries(at)
        distances, rows = empty((queries.count, k)), empty((queries.count, k), INTEGER)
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

    def add_up(self, at, values, ks, Run run not None, left_out=(None, None, None)):
        cdef SparseRows queries = self.queries(at)
        sums = empty((queries.count, len(ks), values.shape[1] + 1))
        labels, own_labels, own_counts = left_out
        cdef SparseTotals totals = SparseTotals(
            floats(values), values.shape[1], integers(ks), len(ks), integers(labels),
            integers(own_labels), integers(own_counts), floats(sums),
        )
        with nogil:
            self.core.get().add_up(queries, totals, run.core)
        return sums
