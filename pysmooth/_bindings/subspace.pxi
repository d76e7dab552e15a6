from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from cython cimport floating
from libc.stdint cimport uint64_t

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

cdef extern from "subspace/sparse_map.hpp" nogil:
    cdef struct SparseMap "pysmooth::SparseMap":
        uint64_t seed
        int64_t k, blocks

    cdef struct MappedRows "pysmooth::MappedRows":
        const double* values
        const float* singles
        int64_t count, dim
        const int64_t* starts
        const int64_t* columns

    void apply_sparse_map "pysmooth::apply_sparse_map"(
        const CoreRun&, const SparseMap&, const MappedRows&, void*) except +
    void core_sparse_map_entries "pysmooth::sparse_map_entries"(
        const SparseMap&, int64_t, int64_t, int64_t*, double*) except +

cdef extern from "wide/search.hpp" nogil:
    cdef cppclass UnitScale "pysmooth::UnitScale":
        pass

    cdef struct WideRows "pysmooth::WideRows":
        const double* values
        int64_t count, dim
        const float* singles
        Norm norm
        const UnitScale* units

    void find_unit_scales "pysmooth::find_unit_scales"(
        const CoreRun&, const WideRows&, UnitScale*) except +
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


def map_sparsely(drawn, values, starts, columns, result, Run run not None):
    cdef SparseMap sparse_map = SparseMap(drawn[0], drawn[1], drawn[2])
    cdef MappedRows rows
    rows.count, rows.dim = len(result), values.shape[values.ndim - 1]
    rows.starts, rows.columns = integers(starts), integers(columns)
    find_reals(values, &rows.values, &rows.singles)
    cdef void* out = address(result, "fd", values.itemsize)
    with nogil:
        apply_sparse_map(run.core, sparse_map, rows, out)


def sparse_map_entries(drawn, int64_t first, int64_t count):
    cdef SparseMap sparse_map = SparseMap(drawn[0], drawn[1], drawn[2])
    places, values = empty(count * sparse_map.blocks, INTEGER), empty(count * sparse_map.blocks)
    core_sparse_map_entries(sparse_map, first, count, integers(places), floats(values))
    return values, places


cdef WideRows stored_rows(x) except *:
    cdef WideRows rows
    rows.count, rows.dim = x.shape
    find_reals(x, &rows.values, &rows.singles)
    return rows


def unit_scales(x, Run run not None):
    cdef WideRows rows = stored_rows(x)
    units = empty((rows.count, 2))
    cdef UnitScale* out = <UnitScale*>floats(units)
    with nogil:
        find_unit_scales(run.core, rows, out)
    return units


def wide_nearest(x, at, distances, indices, Run run not None, int norm=0, units=None):
    cdef WideRows rows = stored_rows(x), queries = stored_rows(at)
    rows.norm, rows.units = <Norm>norm, <UnitScale*>floats(units)
    cdef int64_t k = indices.shape[1]
    cdef double* lengths = floats(distances)
    cdef int64_t* numbers = integers(indices)
    with nogil:
        core_wide_nearest(run.core, rows, queries, k, lengths, numbers)


def nearest_candidates(x, at, candidates, distances, indices, Run run not None, int norm, units):
    cdef WideRows rows = stored_rows(x), queries = stored_rows(at)
    rows.norm, rows.units = <Norm>norm, <UnitScale*>floats(units)
    cdef const int64_t* listed = integers(candidates)
    cdef int64_t width = candidates.shape[1], k = indices.shape[1]
    cdef double* lengths = floats(distances)
    cdef int64_t* numbers = integers(indices)
    with nogil:
        core_nearest_candidates(run.core, rows, queries, listed, width, k, lengths, numbers)


def distortion(const double[:, ::1] x, const double[:, ::1] z, Run run not None):
    cdef RatioRange ratios
    with nogil:
        ratios = core_distortion(run.core, wide_rows(x), wide_rows(z))
    return ratios.low, ratios.high
