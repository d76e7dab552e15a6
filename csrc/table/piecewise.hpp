// A piecewise polynomial: a binary tree of boxes with a Piece on each leaf.
#pragma once

#include <vector>

#include "table/piece.hpp"

namespace pysmooth {

// A table as it is pickled. Node 0 is the root, and children come after their parent.
struct PiecewiseArrays {
  int dim, responses;
  Index nodes, leaves, terms;
  // The root's lowest corner, then its highest. Both belong to it.
  const double* box;
  // A node is a leaf if its axis is -1. Otherwise what lies below its cut goes to its child, and
  // the rest to the node after that.
  const Index *axes, *children;
  const double* cuts;
  // For each leaf, in the order of the nodes: `dim` sizes, and its Piece's coefficients.
  const Index* sizes;
  const double* coefficients;
};

class Piecewise {
 public:
  // Throws unless the arrays describe such a tree. Only the coefficients must outlive this object.
  explicit Piecewise(const PiecewiseArrays& arrays);

  // Each point gets `responses` values, which are NaN outside the box.
  void evaluate(const double* at, Index count, double* values, const Run& run) const;
  void evaluate_one(const double* at, double* values) const;

 private:
  // A leaf is its own child and has an infinite cut, so a step from it stays there.
  struct Node {
    double cut;
    Row child, axis;
  };

  template <int kDim, int kCount>
  void evaluate_together(const double* at, double* values) const;

  int dim_, responses_;
  double low_[kMostTableAxes], high_[kMostTableAxes];
  std::vector<Node> nodes_;
  // Each node's place in `pieces_`, if it is a leaf.
  std::vector<Row> piece_of_;
  std::vector<Piece> pieces_;
};

}  // namespace pysmooth
