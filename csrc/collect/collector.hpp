// Turns the points gathered for a tile into one Window per query. For *_simd.cpp files only.
#pragma once

#include "collect/window.hpp"
#include "sums/gathering.hpp"

namespace pysmooth::PYSMOOTH_ISA {

struct Detail {
  // Whether to include the distant points that can affect a slope under the Gaussian; see Care.
  bool far = false;
  // A point is left out if it has less than this share of the window's sum in every column.
  double faintest = 0;
  // The largest half-width of a node that proxies may replace, in the space's scale.
  double widest = 0;
};

// A private copy of the parts, so that their Detail can be changed between tiles.
class OwnParts {
 public:
  explicit OwnParts(const Parts& shared);
  OwnParts(const OwnParts&) = delete;

  void set(Detail detail);
  PYSMOOTH_INLINE Parts parts() const { return {whole_, list_.data(), int(list_.size())}; }

 private:
  const Sample& whole_;
  Output output_;
  Buffer<double> widths_;
  Buffer<Part> list_;
  // A list of the jobs, which is freed even if the constructor throws.
  struct Held;
  struct Owner {
    Held* held = nullptr;
    ~Owner();
  } owner_;
};

class Collector {
 public:
  Collector(const Pass& pass, const Parts& parts);

  // For each of the given lanes, fills `window` and calls body(lane). The tile starts at query
  // `first` of `order`. The window's size is 0 if no point has weight.
  template <class Body>
  PYSMOOTH_INLINE void for_each(const Tile& tile, Lanes lanes, const Tree& order, Index first,
                                Detail detail, const Body& body) {
    const Lanes empty = lanes & empty_lanes(tile, job_.windows.kernel);
    window.size = 0, widest = 0;
    for_each_lane(empty, body);
    if (lanes == empty) return;
    load_points(order, first, at_.data());
    parts_.set(detail);
    gathering_.for_each_group(tile, lanes & ~empty, at_.data(), [&](Lanes some) {
      collect(tile, some, detail.widest);
      for_each_lane(some, [&](int lane) { extract(tile, lane, detail.faintest), body(lane); });
    });
  }

  // Sets the window's `own`.
  void find_own();

  Window window;
  // How wide the window's proxies may be, as in Detail; 0 if it has none.
  double widest = 0;

 private:
  void collect(const Tile& tile, Lanes lanes, double allowed);
  Vec list_points();
  void list_rows(const Tile& tile, Lanes lanes);
  Index weigh(int lane, double faintest);
  void extract(const Tile& tile, int lane, double faintest);

  // An entry is a point or one of its rows. Each lane has its kernel's weights and its offsets.
  PYSMOOTH_INLINE double* kernels(int lane) const { return by_lane_[lane * (1 + job_.dim)]; }
  PYSMOOTH_INLINE double* offsets(int lane, int axis) const {
    return by_lane_[lane * (1 + job_.dim) + 1 + axis];
  }

  const Pass& pass_;
  const Job& job_;
  const Space& space_;
  const int columns_;
  OwnParts parts_;
  Gathering gathering_;
  Images images_;
  Frame frame_;
  Buffer<Vec> at_;
  Buffer<double> cuts_, scratch_;
  Index entries_ = 0;
  Columns by_lane_, spare_, values_;
  // Each entry's location, or -1; then its row.
  Buffer<Row> points_, rows_;
  bool proxied_ = false;
  int lane_ = 0;
  Index work_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
