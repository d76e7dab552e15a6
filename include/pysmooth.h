/* pysmooth's interface for other extension modules. pysmooth.pxd documents each function.
 *
 * Calls go through a table that is looked up at import, so nothing is linked. Entries are only
 * ever added to its end: a module built against this header runs on every later pysmooth. */
#ifndef PYSMOOTH_H
#define PYSMOOTH_H

#include <Python.h>
#include <stdint.h>

#define PYSMOOTH_API_VERSION 2
#define PYSMOOTH_API_CAPSULE "pysmooth._core._api"

typedef struct pysmooth_index pysmooth_index;

typedef enum {
  PYSMOOTH_GAUSSIAN,
  PYSMOOTH_UNIFORM,
  PYSMOOTH_TRIANGULAR,
  PYSMOOTH_EPANECHNIKOV,
  PYSMOOTH_BIWEIGHT,
  PYSMOOTH_TRIWEIGHT,
  PYSMOOTH_TRICUBE
} pysmooth_kernel;

typedef enum {
  PYSMOOTH_EUCLIDEAN,
  PYSMOOTH_MANHATTAN,
  PYSMOOTH_CHEBYSHEV,
  PYSMOOTH_COSINE
} pysmooth_metric;

typedef struct {
  int version;
  pysmooth_index* (*index_new)(const double*, const double*, int64_t, int);
  void (*index_free)(pysmooth_index*);
  int (*count)(const pysmooth_index*, const double*, int64_t, double, int64_t*, int);
  int (*nearest)(const pysmooth_index*, const double*, int64_t, int64_t, double*, int64_t*, int);
  int (*kernel_sum)(const pysmooth_index*, const double*, int64_t, double, int, double*, int);
  /* From version 2. */
  pysmooth_index* (*index_with_metric)(const double*, const double*, int64_t, int, int);
} pysmooth_api;

static const pysmooth_api* pysmooth_table = NULL;

static inline int pysmooth_import(void) {
  const pysmooth_api* table = (const pysmooth_api*)PyCapsule_Import(PYSMOOTH_API_CAPSULE, 0);
  if (!table) return -1;
  if (table->version < PYSMOOTH_API_VERSION) {
    PyErr_SetString(PyExc_ImportError, "this module was built for a newer pysmooth; upgrade it");
    return -1;
  }
  pysmooth_table = table;
  return 0;
}

static inline int pysmooth_is_imported(void) {
  if (pysmooth_table) return 1;
  PyGILState_STATE state = PyGILState_Ensure();
  PyErr_SetString(PyExc_RuntimeError, "call import_pysmooth() once when this module is loaded");
  PyGILState_Release(state);
  return 0;
}

static inline pysmooth_index* pysmooth_index_new(const double* x, const double* values, int64_t n,
                                                 int dim) {
  return pysmooth_is_imported() ? pysmooth_table->index_new(x, values, n, dim) : NULL;
}

static inline pysmooth_index* pysmooth_index_with_metric(const double* x, const double* values,
                                                         int64_t n, int dim,
                                                         pysmooth_metric metric) {
  if (!pysmooth_is_imported()) return NULL;
  return pysmooth_table->index_with_metric(x, values, n, dim, metric);
}

static inline void pysmooth_index_free(pysmooth_index* index) {
  if (index && pysmooth_table) pysmooth_table->index_free(index);
}

static inline int pysmooth_count(const pysmooth_index* index, const double* at, int64_t m,
                                 double radius, int64_t* counts, int workers) {
  if (!pysmooth_is_imported()) return -1;
  return pysmooth_table->count(index, at, m, radius, counts, workers);
}

static inline int pysmooth_nearest(const pysmooth_index* index, const double* at, int64_t m,
                                   int64_t k, double* distances, int64_t* rows, int workers) {
  if (!pysmooth_is_imported()) return -1;
  return pysmooth_table->nearest(index, at, m, k, distances, rows, workers);
}

static inline int pysmooth_kernel_sum(const pysmooth_index* index, const double* at, int64_t m,
                                      double bandwidth, pysmooth_kernel kernel, double* sums,
                                      int workers) {
  if (!pysmooth_is_imported()) return -1;
  return pysmooth_table->kernel_sum(index, at, m, bandwidth, kernel, sums, workers);
}

#endif
