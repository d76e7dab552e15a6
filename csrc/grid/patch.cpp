#include "grid/patch.hpp"

#include <cstring>
#include <initializer_list>
#include <stdexcept>

namespace pysmooth {
namespace {

bool in_order(const GridAxis& axis, Stretch span) {
  return !axis.order && span.begin >= 0 && span.end <= axis.size;
}

// Calls body(entry of the array, entry of the patch). Neighbouring series go together, so that each
// cache line of the array is visited once.
template <class T, class Body>
void for_each_entry(const Grid& grid, const Strided& array, const Patch& patch, const Body& body) {
  const Region& region = patch.region;
  const GridAxis& last = grid.axes[kLastAxis];
  const Stretch span = region[kLastAxis];
  const Index stride = array.strides[kLastAxis], between = array.between, count = patch.count;
  const Index series_step = region.lines() * patch.line_step;
  const bool contiguous = count == 1 && stride == Index{sizeof(T)} && in_order(last, span);
  double* own = patch.data();
  for (Index a = region[0].begin; a < region[0].end; ++a) {
    for (Index b = region[1].begin; b < region[1].end; ++b, own += patch.line_step) {
      char* const line = array.data + grid.axes[0].index(a) * array.strides[0] +
                         grid.axes[1].index(b) * array.strides[1];
      if (contiguous) {
        char* const first = line + span.begin * stride;
        for (Index i = 0; i < span.size(); ++i) body(first + i * sizeof(T), own[i]);
        continue;
      }
      for (Index i = 0; i < span.size(); ++i) {
        char* const entry = line + last.index(span.begin + i) * stride;
        for (Index s = 0; s < count; ++s) body(entry + s * between, own[s * series_step + i]);
      }
    }
  }
}

// Calls body<T>() for the array's type.
template <class Body>
void with_type(const Strided& array, const Body& body) {
  const auto of_size = [&]<class Signed, class Unsigned> {
    array.kind == 'i' ? body.template operator()<Signed>() : body.template operator()<Unsigned>();
  };
  if (array.kind == 'f')
    return array.item_size == 4 ? body.template operator()<float>()
                                : body.template operator()<double>();
  if (array.item_size == 1) return of_size.template operator()<std::int8_t, std::uint8_t>();
  if (array.item_size == 2) return of_size.template operator()<std::int16_t, std::uint16_t>();
  if (array.item_size == 4) return of_size.template operator()<std::int32_t, std::uint32_t>();
  of_size.template operator()<std::int64_t, std::uint64_t>();
}

template <class T>
void write_as(const Grid& grid, const Strided& target, const Patch& patch, double factor) {
  for_each_entry<T>(grid, target, patch, [factor](char* entry, double own) {
    const T value = static_cast<T>(own * factor);
    std::memcpy(entry, &value, sizeof value);
  });
}

}  // namespace

Bundle Bundle::only(Index series) const {
  Bundle one = *this;
  for (Strided* array : {&one.values, &one.weights, &one.results}) {
    if (array->data) array->data += series * array->between;
  }
  one.count = 1;
  return one;
}

void Patch::resize(const Region& wanted, Index series) {
  // An odd number of cache lines keeps the lines out of each other's cache sets.
  line_step = ceil_div(wanted[kLastAxis].size(), kWidestStrip) * kWidestStrip + 8;
  region = wanted, count = series;
  data_ = reserve(storage_, count * region.lines() * line_step);
}

void Patch::read(const Grid& grid, const Strided& source, const Region& wanted, Index series) {
  resize(wanted, series);
  with_type(source, [&]<class T> {
    for_each_entry<T>(grid, source, *this, [](const char* entry, double& own) {
      T value;
      std::memcpy(&value, entry, sizeof value);
      own = static_cast<double>(value);
    });
  });
}

void Patch::view(const Grid& grid, const Strided& source, const Region& wanted, Index series) {
  constexpr Index kBytes = sizeof(double);
  bool usable = series == 1 && source.kind == 'f' && source.item_size == kBytes &&
                wanted[0].size() == 1 && source.strides[kLastAxis] == kBytes &&
                source.strides[1] % kBytes == 0;
  char* first = source.data;
  for (int j = 0; usable && j < kGridAxes; ++j) {
    usable = in_order(grid.axes[j], wanted[j]);
    if (usable) first += wanted[j].begin * source.strides[j];
  }
  if (!usable || reinterpret_cast<std::uintptr_t>(first) % kBytes != 0)
    return read(grid, source, wanted, series);
  region = wanted, count = 1, line_step = source.strides[1] / kBytes;
  data_ = reinterpret_cast<double*>(first);
}

void Patch::write(const Grid& grid, const Strided& target, double factor) const {
  (target.item_size == 4 ? write_as<float> : write_as<double>)(grid, target, *this, factor);
}

void PatchPair::read(const Grid& grid, const Bundle& bundle, const Region& region) {
  values.view(grid, bundle.values, region, bundle.count);
  weights.count = 0;
  if (!bundle.weights.data) return;
  weights.read(grid, bundle.weights, region, bundle.count);
  const auto [first, second] = bundle.weight_factors;
  for (Index line = 0; line < bundle.count * region.lines(); ++line) {
    double* const own = weights.line(0, line);
    for (Index i = 0; i < region[kLastAxis].size(); ++i) own[i] = own[i] * first * second;
  }
}

void refuse_infinity() {
  throw std::invalid_argument(
      "values holds an infinity; make it NaN, as np.where(np.isinf(values), np.nan, values) does, "
      "and it will be treated as missing");
}

}  // namespace pysmooth
