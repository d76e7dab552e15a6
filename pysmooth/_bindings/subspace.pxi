from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from cython cimport floating

cdef extern from "subspace/gram_schmidt.hpp" nogil:
    ctypedef void* Syrk "pysmooth::Blas::Syrk"
    ctypedef void* Triangular "pysmooth::Blas::Triangular"
    ctypedef void* Potrf "pysmooth::Blas::Potrf"
    ctypedef void* Trtri "pysmooth::Blas::Trtri"

    cdef struct Blas "pysmooth::Blas":
        Syrk syrk
        Triangular trmm
        Triangular trsm
        Potrf potrf
        Trtri trtri

    int64_t core_gram_schmidt "pysmooth::gram_schmidt"(
        const CoreRun&, const Blas&, double*, int64_t, int) except +

cdef extern from "subspace/hadamard.hpp" nogil:
    cdef struct Hadamard "pysmooth::Hadamard":
        int64_t dim, k, block
        const double* signs
        const int64_t* shuffle
        const int64_t* kept
        double scale

    void apply_hadamard "pysmooth::apply_hadamard"[Real](
        const CoreRun&, const Hadamard&, bint, const Real*, int64_t, Real*) except +

cdef extern from "subspace/wide_search.hpp" nogil:
    cdef struct WideRows "pysmooth::WideRows":
        const double* values
        int64_t count, dim

    void core_wide_nearest "pysmooth::wide_nearest"(
        const CoreRun&, const WideRows&, const WideRows&, int64_t, double*, int64_t*) except +
    void core_nearest_candidates "pysmooth::nearest_candidates"(
        const CoreRun&, const WideRows&, const WideRows&, const int64_t*, int64_t, int64_t,
        double*, int64_t*) except +

cdef extern from "subspace/distortion.hpp" nogil:
    cdef struct RatioRange "pysmooth::RatioRange":
        double low, high

    RatioRange core_distortion "pysmooth::distortion"(
        const CoreRun&, const WideRows&, const WideRows&) except +


cdef WideRows wide_rows(const double[:, ::1] x) noexcept nogil:
    cdef WideRows rows
    rows.values, rows.count, rows.dim = &x[0, 0], x.shape[0], x.shape[1]
    return rows


cdef void* scipy_routine(module, str name) except NULL:
    # What a `cimport` does, but at the first call rather than when pysmooth is imported.
    capsule = module.__pyx_capi__[name]
    cdef const char* signature = PyCapsule_GetName(capsule)
    if b" int *" not in <bytes>signature:
        raise ImportError(f"pysmooth needs a SciPy whose {name} takes 32-bit sizes")
    return PyCapsule_GetPointer(capsule, signature)


def gram_schmidt(double[:, ::1] vectors, Run run not None):
    from scipy.linalg import cython_blas, cython_lapack

    cdef Blas blas
    blas.syrk = <Syrk>scipy_routine(cython_blas, "dsyrk")
    blas.trmm = <Triangular>scipy_routine(cython_blas, "dtrmm")
    blas.trsm = <Triangular>scipy_routine(cython_blas, "dtrsm")
    blas.potrf = <Potrf>scipy_routine(cython_lapack, "dpotrf")
    blas.trtri = <Trtri>scipy_routine(cython_lapack, "dtrtri")
    cdef int k = vectors.shape[1]
    cdef int64_t independent
    with nogil:
        independent = core_gram_schmidt(run.core, blas, &vectors[0, 0], vectors.shape[0], k)
    return independent


def hadamard(
    const floating[:, ::1] rows,
    floating[:, ::1] result,
    const double[:, ::1] signs,
    const int64_t[::1] shuffle,
    const int64_t[::1] kept,
    double scale,
    bint transposed,
    Run run not None,
):
    cdef Hadamard rotation
    rotation.dim, rotation.k, rotation.block = shuffle.shape[0], kept.shape[0], signs.shape[1]
    rotation.signs, rotation.shuffle, rotation.kept = &signs[0, 0], &shuffle[0], &kept[0]
    rotation.scale = scale
    with nogil:
        apply_hadamard(run.core, rotation, transposed, &rows[0, 0], rows.shape[0], &result[0, 0])


def wide_nearest(
    const double[:, ::1] x,
    const double[:, ::1] at,
    double[:, ::1] distances,
    int64_t[:, ::1] indices,
    Run run not None,
):
    with nogil:
        core_wide_nearest(
            run.core, wide_rows(x), wide_rows(at), indices.shape[1], &distances[0, 0],
            &indices[0, 0])


def nearest_candidates(
    const double[:, ::1] x,
    const double[:, ::1] at,
    const int64_t[:, ::1] candidates,
    double[:, ::1] distances,
    int64_t[:, ::1] indices,
    Run run not None,
):
    with nogil:
        core_nearest_candidates(
            run.core, wide_rows(x), wide_rows(at), &candidates[0, 0], candidates.shape[1],
            indices.shape[1], &distances[0, 0], &indices[0, 0])


def distortion(const double[:, ::1] x, const double[:, ::1] z, Run run not None):
    cdef RatioRange ratios
    with nogil:
        ratios = core_distortion(run.core, wide_rows(x), wide_rows(z))
    return ratios.low, ratios.high
