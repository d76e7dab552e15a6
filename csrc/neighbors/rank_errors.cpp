#include "neighbors/rank_errors.hpp"

#include <algorithm>
#include <vector>

#include "neighbors/hits.hpp"

namespace pysmooth {
namespace {

class ErrorAdder final : public HitSink {
 public:
  ErrorAdder(const RankRequest& request, double* errors)
      : request_(request), errors_(errors), nearer_(request.responses), tied_(request.responses) {}

  void expect(Index query) const override { __builtin_prefetch(request_.own_points + query); }

  void take(Index query, const Hit* hits, Index count) override {
    const Index own = request_.own_points[query];
    const int responses = request_.responses;
    const double* own_y = request_.y + own * responses;
    const double own_weight = weight(own);
    std::fill(nearer_.begin(), nearer_.end(), 0);
    double nearer_weight = 0, error = 0;
    Index k = 0;
    for (Index i = 0; i < count;) {
      std::fill(tied_.begin(), tied_.end(), 0);
      double tied_weight = 0;
      Index rows = 0;
      for (const double squared = hits[i].squared; i < count && hits[i].squared == squared; ++i) {
        const Index point = hits[i].point;
        if (point == own) continue;
        rows += request_.counts ? request_.counts[point] : 1, tied_weight += weight(point);
        const double* y = request_.y + point * responses;
        for (int c = 0; c < responses; ++c) tied_[c] += weight(point) * (y[c] - own_y[c]);
      }
      for (Index place = 1; place <= rows && k < request_.most; ++place) {
        const double share = place == rows ? 1 : static_cast<double>(place) / rows;
        const double total = nearer_weight + share * tied_weight;
        error = 0;
        for (int c = 0; c < responses; ++c) {
          const double residual = (nearer_[c] + share * tied_[c]) / total;
          error += residual * residual;
        }
        errors_[k++] += own_weight * error;
      }
      nearer_weight += tied_weight;
      for (int c = 0; c < responses; ++c) nearer_[c] += tied_[c];
    }
    // Past the last row, the average stays that of them all.
    while (k < request_.most) errors_[k++] += own_weight * error;
  }

 private:
  double weight(Index point) const { return request_.weights ? request_.weights[point] : 1; }

  const RankRequest& request_;
  double* const errors_;
  // Weighted sums of the differences from the query's own responses.
  std::vector<double> nearer_, tied_;
};

}  // namespace

void add_rank_errors(const Space& space, const RankRequest& request, const Run& run) {
  const Tree& tree = space.tree(run);
  const QueryOrder queries(space, request.queries, run);
  const Tree& order = queries.tree();
  const Index piece = queries_per_task(order), most = request.most;
  // Each task has its own totals, so that the order of addition is fixed.
  Buffer<double> totals(ceil_div(order.size, piece) * most, 0);
  parallel_ranges(run, order.size, piece, [&](Index begin, Index end) {
    ErrorAdder adder(request, &totals[begin / piece * most]);
    PYSMOOTH_DISPATCH(list_within)(space, tree, order, begin, end, request.squared_radii, adder);
  });
  for (Index i = 0; i < totals.size(); ++i) request.errors[i % most] += totals[i];
}

}  // namespace pysmooth
