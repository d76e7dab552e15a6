cdef extern from "dependence/screen.hpp":
    bint core_may_be_serial "pysmooth::may_be_serial"(const double*, int64_t, int64_t)

cdef extern from "dependence/ordered_rows.hpp" nogil:
    cdef cppclass EquivalentKernels "pysmooth::EquivalentKernels":
        Windows windows
        Equivalent equivalent
        int degree

    cdef struct ClusterSums "pysmooth::ClusterSums":
        const int64_t* clusters
        const double* values
        int columns
        const double* norms
        double* results

    cdef struct Recursion "pysmooth::SeriesSums::Recursion":
        pass

    cdef struct SeriesSums "pysmooth::SeriesSums":
        const int64_t* steps
        const double* sizes
        const Recursion* recursions
        int columns
        double* results

    cdef cppclass CoreOrderedRows "pysmooth::OrderedRows":
        CoreOrderedRows(
            const CoreSpace&, const double*, const double*, int64_t, double, const CoreRun&
        ) except +
        void sum(const EquivalentKernels&, const ClusterSums&, const CoreRun&) except +
        void sum(const EquivalentKernels&, const SeriesSums&, const CoreRun&) except +


cdef class OrderedRows:
    cdef unique_ptr[CoreOrderedRows] core
    cdef Space space
    cdef object x, codes

    def __init__(self, Space space not None, x, double reach, Run run not None):
        self.space, self.x, self.codes = space, space.place(x), space.codes_of(x)
        cdef const double* first = floats(self.x)
        cdef const double* codes = floats(self.codes)
        cdef int64_t count = len(x)
        with nogil:
            self.core.reset(
                new CoreOrderedRows(space.core[0], first, codes, count, reach, run.core)
            )

    cdef EquivalentKernels kernels(self, fits) except *:
        windows, equivalent, degree = fits
        cdef EquivalentKernels kernels
        kernels.windows = as_windows(windows, self.space)
        kernels.equivalent, kernels.degree = as_equivalent(equivalent), degree
        return kernels

    def sum_clusters(self, fits, clusters, values, norms, Run run not None):
        cdef EquivalentKernels kernels = self.kernels(fits)
        results = empty((kernels.windows.queries.count, values.shape[1]))
        cdef ClusterSums sums = ClusterSums(
            integers(clusters), floats(values), values.shape[1] - 1, floats(norms), floats(results)
        )
        with nogil:
            self.core.get().sum(kernels, sums, run.core)
        return results

    def sum_series(self, fits, steps, sizes, recursions, Run run not None):
        cdef EquivalentKernels kernels = self.kernels(fits)
        results = empty((kernels.windows.queries.count, sizes.shape[1]))
        cdef SeriesSums sums = SeriesSums(
            integers(steps), floats(sizes), <Recursion*>floats(recursions), sizes.shape[1],
            floats(results),
        )
        with nogil:
            self.core.get().sum(kernels, sums, run.core)
        return results


def may_be_serial(values):
    return core_may_be_serial(floats(values), len(values), 1)
