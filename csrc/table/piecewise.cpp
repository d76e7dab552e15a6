#include "table/piecewise.hpp"

#include <cmath>
#include <stdexcept>

#include "runtime/dispatch.hpp"

namespace pysmooth {
namespace {

// Each step down the tree waits for a load, so this many points descend side by side.
constexpr int kTogether = 8;

struct Box {
  double low[kMostTableAxes], high[kMostTableAxes];
  bool reached = false;
};

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace

Piecewise::Piecewise(const PiecewiseArrays& arrays)
    : dim_(arrays.dim), responses_(arrays.responses) {
  require(dim_ >= 1 && dim_ <= kMostTableAxes && responses_ >= 1, "a table has the wrong shape");
  require(arrays.nodes >= 1 && arrays.nodes <= kMostRows, "a table has no root, or is too large");
  std::vector<Box> boxes(arrays.nodes);
  boxes[0].reached = true;
  for (int axis = 0; axis < dim_; ++axis) {
    boxes[0].low[axis] = low_[axis] = arrays.box[axis];
    boxes[0].high[axis] = high_[axis] = arrays.box[dim_ + axis];
    require(low_[axis] <= high_[axis] && std::isfinite(high_[axis] - low_[axis]),
            "a table's bounds must be finite and in order");
  }
  Index used = 0;
  for (Index node = 0; node < arrays.nodes; ++node) {
    const Box box = boxes[node];
    const Index axis = arrays.axes[node], child = arrays.children[node], leaf = pieces_.size();
    require(box.reached, "a table's node has no parent");
    piece_of_.push_back(leaf);
    if (axis == -1) {
      require(leaf < arrays.leaves, "a table has too few pieces");
      Piece piece;
      for (int j = 0; j < dim_; ++j) {
        const Index size = arrays.sizes[leaf * dim_ + j];
        require(size >= 1 && size <= kMostPieceSize, "a table's degree is out of range");
        piece.set_axis(j, box.low[j], box.high[j], size);
      }
      piece.coefficients = arrays.coefficients + used;
      used += responses_ * piece.terms();
      require(used <= arrays.terms, "a table has too few coefficients");
      pieces_.push_back(piece);
      nodes_.push_back({kInfinity, static_cast<Row>(node), 0});
      continue;
    }
    require(axis >= 0 && axis < dim_, "a table's axis is out of range");
    require(child > node && child < arrays.nodes - 1, "a table's child is out of range");
    require(!boxes[child].reached && !boxes[child + 1].reached, "a table's node has two parents");
    const double cut = arrays.cuts[node];
    require(box.low[axis] < cut && cut <= box.high[axis], "a table's cut is outside its box");
    boxes[child] = boxes[child + 1] = box;
    boxes[child].high[axis] = std::nextafter(cut, -kInfinity);
    boxes[child + 1].low[axis] = cut;
    nodes_.push_back({cut, static_cast<Row>(child), static_cast<Row>(axis)});
  }
  require(std::ssize(pieces_) == arrays.leaves && used == arrays.terms,
          "a table has pieces or coefficients left over");
}

template <int kDim, int kCount>
void Piecewise::evaluate_together(const double* at, double* values) const {
  Row reached[kCount] = {};
  for (bool moved = true; moved;) {
    moved = false;
    for (int i = 0; i < kCount; ++i) {
      const Node& node = nodes_[reached[i]];
      // Clamped below infinity, so that an infinite query does not pass a leaf's infinite cut.
      const double value = lesser(at[i * kDim + (kDim == 1 ? 0 : node.axis)], __DBL_MAX__);
      const Row next = node.child + (value >= node.cut);
      moved |= next != reached[i];
      reached[i] = next;
    }
  }
  for (int i = 0; i < kCount; ++i, at += kDim, values += responses_) {
    bool inside = true;
    for (int axis = 0; axis < kDim; ++axis) {
      inside &= at[axis] >= low_[axis] && at[axis] <= high_[axis];
    }
    if (inside) {
      pieces_[piece_of_[reached[i]]].template evaluate<kDim>(at, responses_, values);
    } else {
      for (int response = 0; response < responses_; ++response) values[response] = kNaN;
    }
  }
}

void Piecewise::evaluate_one(const double* at, double* values) const {
  with_dim(dim_, [&]<int kDim>() {
    if constexpr (kDim > 0) evaluate_together<kDim, 1>(at, values);
  });
}

void Piecewise::evaluate(const double* at, Index count, double* values, const Run& run) const {
  with_dim(dim_, [&]<int kDim>() {
    if constexpr (kDim > 0) {
      parallel_ranges(run, count, 2048, [&](Index i, Index end) {
        for (; i + kTogether <= end; i += kTogether) {
          evaluate_together<kDim, kTogether>(at + i * kDim, values + i * responses_);
        }
        for (; i < end; ++i) evaluate_together<kDim, 1>(at + i * kDim, values + i * responses_);
      });
    }
  });
}

}  // namespace pysmooth
