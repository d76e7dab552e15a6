cdef extern from "splines/design.hpp" namespace "pysmooth::splines" nogil:
    cdef struct SplineBasis "pysmooth::splines::Basis":
        int kind
        int column
        int64_t width
        double scale
        double shift
        const double* knots
        const double* inverse_lengths
        const double* polynomials
        bint even

    cdef struct SplineBlock "pysmooth::splines::Block":
        SplineBasis inner
        SplineBasis outer

    cdef struct SplineDesign "pysmooth::splines::Design":
        const double* x
        int64_t rows
        int columns
        const SplineBlock* blocks
        int block_count
        int64_t width

    cdef struct Combinations:
        int64_t count
        const int64_t* starts
        const int64_t* rows
        const double* factors

    void cross_products(
        const SplineDesign&, const double*, const double*, double*, const CoreRun&
    ) except +
    void combined_cross_products "pysmooth::splines::cross_products"(
        const SplineDesign&, const double*, const Combinations&, double*, const CoreRun&
    ) except +
    void column_sums(const SplineDesign&, const double*, double*, const CoreRun&) except +
    void multiply_design "pysmooth::splines::multiply"(
        const SplineDesign&, const double*, double*, const CoreRun&
    ) except +
    void quadratic_forms(const SplineDesign&, const double*, double*, const CoreRun&) except +
    void combined_quadratic_forms "pysmooth::splines::quadratic_forms"(
        const SplineDesign&, const double*, const Combinations&, double*, const CoreRun&
    ) except +
    void dense_rows(const SplineDesign&, const Combinations&, double*, const CoreRun&) except +


cdef SplineBasis as_spline_basis(basis) except *:
    if basis is None:
        return SplineBasis(0, 0, 1, 1, 0, NULL, NULL, NULL, False)
    kind, column, width, scale, shift, knots, inverse_lengths, polynomials, even = basis
    return SplineBasis(
        kind, column, width, scale, shift, floats(knots), floats(inverse_lengths),
        floats(polynomials), even,
    )


cdef Combinations as_combinations(combinations) except *:
    starts, rows, factors = combinations
    return Combinations(len(starts) - 1, integers(starts), integers(rows), floats(factors))


cdef class ModelMatrix:
    cdef SplineDesign core
    cdef vector[SplineBlock] blocks
    cdef object held

    def __init__(self, x, blocks):
        self.held = x, tuple(blocks)
        cdef SplineBlock block
        cdef int64_t width = 2
        for bases in self.held[1]:
            block.inner = as_spline_basis(bases[len(bases) - 1])
            block.outer = as_spline_basis(bases[0] if len(bases) > 1 else None)
            self.blocks.push_back(block)
            width += block.inner.width * block.outer.width
        self.core = SplineDesign(
            floats(x), x.shape[0], x.shape[1], self.blocks.data(), self.blocks.size(), width
        )

    def cross_products(self, response, weights, Run run not None):
        products = empty((self.core.width, self.core.width))
        cdef const double* first_response = floats(response)
        cdef const double* first_weight = floats(weights)
        cdef double* out = floats(products)
        with nogil:
            cross_products(self.core, first_response, first_weight, out, run.core)
        return products

    def combined_cross_products(self, response, combinations, Run run not None):
        products = empty((self.core.width, self.core.width))
        cdef const double* first_response = floats(response)
        cdef Combinations combined = as_combinations(combinations)
        cdef double* out = floats(products)
        with nogil:
            combined_cross_products(self.core, first_response, combined, out, run.core)
        return products

    def column_sums(self, values, Run run not None):
        sums = empty((2, self.core.width))
        cdef const double* first_value = floats(values)
        cdef double* out = floats(sums)
        with nogil:
            column_sums(self.core, first_value, out, run.core)
        return sums

    def multiply(self, coefficients, Run run not None):
        values = empty_floats((self.core.rows,))
        cdef const double* first = floats(coefficients)
        cdef double* out = floats(values)
        with nogil:
            multiply_design(self.core, first, out, run.core)
        return values

    def quadratic_forms(self, matrix, Run run not None):
        values = empty_floats((self.core.rows,))
        cdef const double* first = floats(matrix)
        cdef double* out = floats(values)
        with nogil:
            quadratic_forms(self.core, first, out, run.core)
        return values

    def combined_quadratic_forms(self, matrix, combinations, Run run not None):
        cdef Combinations combined = as_combinations(combinations)
        values = empty(combined.count)
        cdef const double* first = floats(matrix)
        cdef double* out = floats(values)
        with nogil:
            combined_quadratic_forms(self.core, first, combined, out, run.core)
        return values

    def dense_rows(self, combinations, Run run not None):
        cdef Combinations combined = as_combinations(combinations)
        rows = empty((combined.count, self.core.width))
        cdef double* out = floats(rows)
        with nogil:
            dense_rows(self.core, combined, out, run.core)
        return rows
