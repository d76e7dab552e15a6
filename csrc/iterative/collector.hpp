// From the tree's traversal to one Window at a time. For *_simd.cpp files only.
#pragma once

#include "iterative/window.hpp"
#include "sums/neighbourhood.hpp"

namespace pysmooth::PYSMOOTH_ISA {

struct Detail {
  // Whether to look as far as a Gaussian can matter to a slope; see Neighbourhood.
  bool strict = false;
  // A point is left out if it has less than this share of the window's sum in every column.
  double faintest = 0;
  // The widest that a proxy's node may be from its middle, in the space's scale.
  double widest = 0;
};

class Collector {
 public:
  Collector(const Pass& pass, const Job& job);

  // Calls body(lane) with `window` made for each of the given lanes of the tile that starts at
  // query `first` of `order`. Its size is 0 where no point has weight.
  template <class Body>
  PYSMOOTH_INLINE void for_each(const Tile& tile, Lanes lanes, const Tree& order, Index first,
                                Detail detail, const Body& body) {
    load_points(order, first, at_.data());
    while (lanes) {
      const Lanes some = collect(tile, lanes, detail);
      for_each_lane(some, [&](int lane) { extract(tile, lane), body(lane); });
      lanes &= ~some;
    }
  }

  Window window;
  // How wide the window's proxies may be, as in Detail; 0 if it has none.
  double widest = 0;

 private:
  Lanes collect(const Tile& tile, Lanes lanes, Detail detail);
  void list_points(const Neighbourhood& found, const Tile& tile);
  void list_rows(const Tile& tile);
  void weigh(double faintest);
  void extract(const Tile& tile, int lane);

  const Pass& pass_;
  const Job& job_;
  const Job without_proxies_;
  Neighbourhood neighbourhood_, exact_neighbourhood_;
  Accumulator bounds_;
  const int columns_;
  Buffer<double> factors_;
  Buffer<Vec> at_, cuts_;
  // The tile's points: their offsets, [point][axis], and their locations, or -1.
  Index points_ = 0;
  Buffer<Vec> offsets_;
  Buffer<Row> numbers_;
  // An entry is a point, or one of its rows. Its values are [entry][column].
  Index entries_ = 0;
  Buffer<Vec> kernels_, spare_kernels_;
  Buffer<double> values_;
  Buffer<Row> point_of_, labels_, chosen_;
  Vec heaviest_{}, peak_{};
  Index work_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
