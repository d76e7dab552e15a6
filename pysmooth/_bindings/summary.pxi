cdef extern from "fit/summary.hpp" nogil:
    cdef cppclass Summary "pysmooth::Summary":
        Queries queries
        int dim, degree, responses
        const double* centres
        const double* units
        const double* moments

    void core_solve_summary "pysmooth::solve_summary"(
        const Summary&, double*, const CoreRun&
    ) except +


def solve_summary(
    const double[:, ::1] at not None,
    const double[:, ::1] centres not None,
    const double[::1] units not None,
    const double[:, ::1] moments not None,
    int degree,
    double[:, ::1] estimates not None,
    Run run not None,
):
    """Fill `estimates`; csrc/fit/summary.hpp explains the arguments."""
    cdef Summary summary
    summary.queries.at = &at[0, 0]
    summary.queries.count = at.shape[0]
    summary.dim = at.shape[1]
    summary.degree = degree
    summary.responses = estimates.shape[1]
    summary.centres = &centres[0, 0]
    summary.units = &units[0]
    summary.moments = &moments[0, 0]
    with nogil:
        core_solve_summary(summary, &estimates[0, 0], run.core)
