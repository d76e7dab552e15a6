from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE

cdef extern from "arrays/smooth.hpp" nogil:
    enum: GRID_AXES "pysmooth::kGridAxes"

    cdef enum Side "pysmooth::Side":
        pass

    cdef struct Coordinates "pysmooth::Coordinates":
        const double* x
        const int64_t* order
        int64_t size
        double period

    cdef struct Strided "pysmooth::Strided":
        char* data
        char kind
        int item_size
        int64_t strides[GRID_AXES]

    cdef struct Bundle "pysmooth::Bundle":
        Strided values, weights, results
        double result_factor

    cdef struct Across "pysmooth::SeriesArray::Across":
        int64_t size, value_stride, weight_stride, result_stride

    cdef cppclass SeriesArray "pysmooth::SeriesArray":
        Bundle first
        vector[Across] across
        void scale_weights(double)

    cdef struct ArrayModel "pysmooth::ArrayModel":
        Model model
        int dim
        const Coordinates* coordinates
        const double* bandwidth
        int order
        Side side
        double level

    int64_t core_smooth_array "pysmooth::smooth_array"(
        const ArrayModel&, SeriesArray, const CoreRun&
    ) except +
    int64_t core_slabs_convolved "pysmooth::slabs_convolved"()


cdef void find_strided(array, int dim, int flags, Strided* found) except *:
    # The result is valid while the array lives.
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES | flags)
    found.data, found.item_size = <char*>view.buf, view.itemsize
    PyBuffer_Release(&view)
    found.kind = ord(array.dtype.kind)
    for j in range(dim):
        found.strides[GRID_AXES - dim + j] = array.strides[array.ndim - dim + j]


def smooth_array(
    values, weights, double largest_weight, results, double factor, axes, window, int order,
    int side, double level, Run run not None,
):
    cdef int dim = len(axes), j
    cdef Coordinates coordinates[GRID_AXES]
    for j in range(dim):
        axis = axes[j]
        coordinates[j] = Coordinates(floats(axis.x), integers(axis.order), axis.size, axis.period)
    cdef Model model = Model(
        Kernel(window.kernel[0], window.kernel[1]), window.degree, window.min_neighbors,
        window.limit_leverage,
    )
    cdef ArrayModel job = ArrayModel(
        model, dim, &coordinates[0], floats(window.lengths), order, <Side>side, level
    )
    cdef SeriesArray array
    find_strided(values, dim, 0, &array.first.values)
    find_strided(results, dim, PyBUF_WRITABLE, &array.first.results)
    array.first.result_factor = factor
    if weights is not None:
        find_strided(weights, dim, 0, &array.first.weights)
        array.scale_weights(largest_weight)
    for j in range(values.ndim - dim):
        array.across.push_back(Across(
            values.shape[j], values.strides[j], 0 if weights is None else weights.strides[j],
            results.strides[j],
        ))
    cdef int64_t unsolved
    with nogil:
        unsolved = core_smooth_array(job, array, run.core)
    return unsolved


def slabs_convolved():
    return core_slabs_convolved()
