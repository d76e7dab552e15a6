// The samples whose combination weighs each point by its levels. Not for *_simd.cpp files.
//
// A stratum is one level of every category. A category of few levels is served by reweighting the
// points for each. One of many is split, as lambda^[differs] = lambda + (1 - lambda) [same], into
// all the points and those of the query's level, whatever the number of levels.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "runtime/cached.hpp"
#include "sums/sample.hpp"
#include "tree/locations.hpp"

namespace pysmooth {

class Strata {
 public:
  using Key = std::vector<double>;

  struct View {
    const Sample& sample;
    // As in Part.
    const Row* points;
    double factor;
    std::shared_ptr<const void> owner;
  };

  // The sample outlives this object. Each lambda is raised to the power.
  Strata(const Sample& sample, int power, const Run& run);

  // The views that add up to the weights for a query with these codes. There is at least one. The
  // first is the same for all queries of one `family`, so the caller may pass it as `first`. If
  // `pooled`, points that differ only in their levels may be merged, and `points` has no meaning.
  std::vector<View> views(const double* codes, bool pooled, const View* first) const;
  Key family(const double* codes) const { return key(codes, 0, true); }

 private:
  enum Use { kIgnored, kApart, kSplit, kWeighted };
  struct Pools;
  struct Made;
  struct Group {
    // Empty if the group holds all the points.
    std::vector<Row> points;
    Cached<Space> space;
    Cached<Pools> pools;
  };

  // The codes of the categories that keep levels apart, of the split ones in the bit set `same`,
  // and perhaps of the weighted ones.
  Key key(const double* codes, unsigned same, bool weighted) const;
  const double* codes_of(Index stratum) const { return strata_.x + stratum * strata_.dim; }
  Index stratum_of(Index point) const { return strata_.merged() ? strata_.of_row[point] : point; }
  Index count_combinations(Use use, int only = -1) const;
  void plan();
  std::shared_ptr<const Made> made(const Group& group, const double* codes, unsigned same,
                                   bool pooled) const;
  Buffer<double> multipliers(const Group& group, const double* codes) const;

  const Sample& sample_;
  const Locations strata_;
  std::vector<double> lambdas_;
  std::vector<Use> uses_;
  std::vector<int> split_;
  std::map<Key, Group> groups_;
  // One point, which gets no weight, for a query that has none of its own level.
  const Group nobody_{{0}, {}, {}};
  const Group everybody_;
  // Under `cache_mutex`: the views that are kept, and their points in all.
  mutable std::map<Key, std::shared_ptr<const Made>> kept_;
  mutable Index held_ = 0;
};

}  // namespace pysmooth
