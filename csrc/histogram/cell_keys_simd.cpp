#include "histogram/cell_keys.hpp"

#include "runtime/simd.hpp"
#include "tree/hash_table.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

using Keys = std::uint64_t __attribute__((vector_size(sizeof(Vec))));
constexpr double kWhole = 0x1p52;

// Never returns -0, so that equal cells have equal bits.
PYSMOOTH_INLINE Vec floor(Vec x) {
  const Vec shift = x < 0 ? splat(-kWhole) : splat(kWhole);
  const Vec rounded = abs(x) < kWhole ? (x + shift) - shift : x;
  return rounded > x ? rounded - 1 : rounded;
}

// How far below an edge a value still lies on it, in cells. This depends on the edge and not on the
// value, so that cells stay in the order of their values.
PYSMOOTH_INLINE Vec slack_below(const Slack& slack, Vec edge) {
  const Vec size = slack.size + abs(edge);
  // The value, the origin and the side were each rounded once, as are their difference and
  // quotient.
  const Vec unavoidable = 0x1p-53 * (size + 3 * abs(edge));
  // Computed values, such as np.arange's, carry more error. The allowance for that is capped at a
  // tiny share of a cell, because far from zero it would otherwise discard real digits of the data.
  const Vec computed = min(0x1p-46 * size, splat(1e-9));
  return min(unavoidable + computed, splat(slack.most));
}

Slack slack_of(const Axis& axis) {
  const auto is_whole = [](double value) { return floor(splat(value))[0] == value; };
  // An edge at zero has no rounding error of its own, so it gets that of the values around it.
  const double around = lesser(greater(-axis.low, axis.high) / axis.side, 1.0);
  // Whole numbers, such as the nanoseconds of dates, are exact. A value 1 below an edge must stay
  // in the lower cell.
  const bool whole = is_whole(axis.origin) && is_whole(axis.side);
  return {2 * greater(-axis.origin, axis.origin) / axis.side + around,
          lesser(0.125, whole ? 0.5 / axis.side : 1.0)};
}

PYSMOOTH_INLINE Vec cell_of(const CellGrid& grid, int j, Vec x) {
  const Axis& axis = grid.axes[j];
  const Vec quotient = (x - axis.origin) / axis.side;
  Vec cell = floor(quotient);
  if (!grid.binned) {
    const Vec next = cell + 1;
    return next - quotient <= slack_below(grid.slack[j], next) ? next : cell;
  }
  // The quotient can be one off within an ulp of an edge.
  cell = x < cell * axis.side + axis.origin ? cell - 1 : cell;
  cell = x >= (cell + 1) * axis.side + axis.origin ? cell + 1 : cell;
  return x > axis.high || x < axis.low ? splat(-1) : min(cell, splat(axis.bins - 1));
}

PYSMOOTH_INLINE Vec cells_of_two(const CellGrid& grid, int j, double a, double b) {
  return cell_of(grid, j, from_lanes([&](int lane) { return lane ? b : a; }));
}

}  // namespace

void measure_grid(CellGrid& grid) {
  for (int j = 0; j < grid.dim; ++j) {
    grid.slack[j] = slack_of(grid.axes[j]);
    const Vec ends = cells_of_two(grid, j, grid.axes[j].low, grid.axes[j].high);
    grid.first[j] = ends[0], grid.extent[j] = ends[1] - ends[0] + 1;
    grid.cells *= grid.extent[j];
  }
}

void cell_keys(const CellGrid& grid, const double* x, Index count, std::uint64_t* keys) {
  const int dim = grid.dim;
  const bool ranked = grid.ranked();
  for (Index first = 0; first < count; first += kLanes) {
    const double* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane)
      rows[lane] = x + lesser(first + lane, count - 1) * dim;
    Vec rank{};
    Keys digest{};
    for (int j = 0; j < dim; ++j) {
      const Vec values = from_lanes([&](int lane) { return rows[lane][j]; });
      const Vec cell = cell_of(grid, j, values);
      if (ranked) {
        const Vec place = cell - grid.first[j];
        rank = place >= 0 && place < grid.extent[j] ? rank * grid.extent[j] + place : splat(kNaN);
      } else {
        digest += (Keys)cell;
        digest = (digest ^ digest >> 32) * kGolden;
        digest ^= digest >> 29;
      }
    }
    const Keys exact = (Keys)(rank + kWhole) - (Keys)splat(kWhole);
    store(reinterpret_cast<double*>(keys + first), (Vec)(!ranked        ? digest >> 1
                                                         : rank == rank ? exact
                                                                        : Keys{} + kOutside));
  }
}

void cell_numbers(const CellGrid& grid, const double* point, double* numbers) {
  for (int j = 0; j < grid.dim; ++j) numbers[j] = cell_of(grid, j, splat(point[j]))[0];
}

bool same_cell(const CellGrid& grid, const double* a, const double* b) {
  for (int j = 0; j < grid.dim; ++j) {
    if (const Vec cells = cells_of_two(grid, j, a[j], b[j]); cells[0] != cells[1]) return false;
  }
  return true;
}

}  // namespace pysmooth::PYSMOOTH_ISA
