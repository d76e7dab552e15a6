# Converts between NumPy's arrays and the core's pointers. A typed memoryview would do the same, but
# making one takes as long as the core needs to answer a query.

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_IsContiguous,
    PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport int8_t, int64_t, uint8_t
from libc.string cimport strchr

import numpy as np

from pysmooth._base import memory

cdef object np_empty = np.empty, FLOAT = np.dtype(np.float64), INTEGER = np.dtype(np.int64)
cdef object SMALL_INTEGER = np.dtype(np.int8), ARRAY = np.ndarray
cdef double FEW_BYTES = memory.SMALL

cdef extern from "runtime/memory.hpp" nogil:
    const int64_t MOST_ROWS "pysmooth::kMostRows"

    cdef cppclass Buffer "pysmooth::Buffer"[T]:
        T* data()
        int64_t size()


cdef empty(shape, dtype=FLOAT):
    # Check the size first: the system may overcommit memory, and kill the process when it is used.
    cdef double count = 1
    for length in shape if type(shape) is tuple else (shape,):
        count *= <double>length
    if 8 * count > FEW_BYTES:
        size = int(count) * np.dtype(dtype).itemsize
        memory.require_memory(size, f"{count:,.0f} values", "use fewer rows or queries at a time")
    return np_empty(shape, dtype)


cpdef empty_floats(tuple shape):
    # Aligns a large array to whole huge pages. Faulting in small pages at its ends would cost more
    # than a pass over it.
    cdef int64_t count = 1, page = 1 << 18, length
    for length in shape:
        count *= length
    if not page <= count < page << 20:
        return empty(shape)
    room = empty(count + 2 * page)
    cdef int64_t start = page - <size_t>floats(room) // sizeof(double) % page
    return room[start:start + count].reshape(shape)


cdef void* address(array, const char* formats, Py_ssize_t item_size) except? NULL:
    # The pointer is valid while the array lives, and is NULL for None.
    if array is None:
        return NULL
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    cdef bint fits = view.itemsize == item_size and strchr(formats, view.format[0]) != NULL
    cdef void* first = view.buf
    PyBuffer_Release(&view)
    if not fits:
        raise TypeError(f"the core cannot take this array of {array.dtype}")
    return first


cdef inline double* floats(array) except? NULL:
    return <double*>address(array, "d", 8)


cdef void find_reals(array, const double** doubles, const float** singles) except *:
    # Sets the pointer that matches the array's precision, and the other to NULL.
    doubles[0] = NULL
    singles[0] = NULL
    if array.itemsize == 4:
        singles[0] = <float*>address(array, "f", 4)
    else:
        doubles[0] = floats(array)


cdef inline int64_t* integers(array) except? NULL:
    return <int64_t*>address(array, "lq", 8)


cdef inline uint8_t* octets(array) except? NULL:
    return <uint8_t*>address(array, "?b", 1)


cdef class Borrowed:
    """A buffer over memory in the core. It keeps that memory's owner alive."""

    cdef object owner
    cdef void* first
    cdef Py_ssize_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.first, self.size, True, flags)


cdef borrow(owner, const void* first, int64_t count, dtype):
    # Returns a flat, read-only view of the core's memory, or None for NULL.
    if first == NULL:
        return None
    cdef Borrowed lent = Borrowed()
    lent.owner, lent.first, lent.size = owner, <void*>first, count * dtype.itemsize
    # NumPy first requests a writable buffer, and discards the error. Through a memoryview that
    # error is not raised here, where it could hide a Ctrl-C.
    return np.frombuffer(memoryview(lent), dtype)
