cdef extern from "density/distribution.hpp" nogil:
    cdef cppclass CoreDistribution "pysmooth::Distribution":
        void evaluate(const double*, int64_t, double*, const CoreRun&) except +

    unique_ptr[CoreDistribution] make_distribution "pysmooth::Distribution::make"(
        const double*, const double*, int64_t, Kernel, double, const CoreRun&
    ) except +


cdef class Distribution:
    """The integral of a density on ascending points. Holds the arrays, which must not change."""

    cdef unique_ptr[CoreDistribution] core
    cdef const double[::1] x, weights

    def __cinit__(
        self,
        const double[::1] x not None,
        const double[::1] weights not None,
        kernel,
        double bandwidth,
        Run run not None,
    ):
        self.x, self.weights = x, weights
        cdef Kernel profile
        profile.power, profile.exponent = kernel
        with nogil:
            self.core = make_distribution(
                &x[0], &weights[0], x.shape[0], profile, bandwidth, run.core
            )

    def evaluate(
        self, const double[::1] at not None, double[::1] shares not None, Run run not None
    ):
        with nogil:
            self.core.get().evaluate(&at[0], at.shape[0], &shares[0], run.core)
