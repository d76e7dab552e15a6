// A local polynomial for each of many small groups of rows. Each group is one parallel task.
//
// If a single fit to a group would throw or might warn, the group is only marked. The caller then
// fits it separately, to get the error or the warning.
#pragma once

#include <vector>

#include "models/smoother.hpp"
#include "tuning/held_out.hpp"
#include "tuning/line_search.hpp"

namespace pysmooth {

struct GroupModel {
  Model model;
  int iterations;
  bool by_span;
};

// All arguments must outlive this object.
class GroupSmoothers {
 public:
  // Group g has the rows from starts[g] up to starts[g + 1]. Its windows have the size sizes[g]: a
  // span, or a bandwidth for each column. A size of NaN marks a group that is not served.
  GroupSmoothers(Observations data, const Index* starts, Index count, GroupModel model,
                 Index* min_neighbors, double* sizes)
      : data_(data),
        starts_(starts),
        count_(count),
        model_(model),
        min_neighbors_(min_neighbors),
        sizes_(sizes) {}

  // Chooses each group's size, for one column. With `ordinary` it uses cross-validation, and
  // otherwise a pilot, which may also set `min_neighbors`. Returns the searches, with scores in the
  // squared units of y. Flags in `suspects` the groups whose noise may be serial.
  std::vector<Searched> search(bool ordinary, bool free_neighbors, std::uint8_t* suspects,
                               const Run& run);
  // Writes the estimates at the rows, [row][response], and marks the groups that need a separate
  // fit.
  void fit(double* fitted, const Run& run);

  // Group g's queries are the rows of `at` from firsts[g] on, and its results go from the row
  // starts[g] of the estimates up to starts[g + 1].
  struct Asked {
    const double* at;
    const Index *firsts, *starts;
  };
  // Only the groups flagged in `served` are tried, and the flag is cleared where that fails.
  void predict(Asked asked, double* estimates, std::uint8_t* served, const Run& run) const;

 private:
  struct Fit;

  Observations rows_of(Index group) const;
  Model model_of(Index group) const;
  double* size_of(Index group) const { return sizes_ + group * (model_.by_span ? 1 : data_.dim); }

  const Observations data_;
  const Index* const starts_;
  const Index count_;
  const GroupModel model_;
  Index* const min_neighbors_;
  double* const sizes_;
};

}  // namespace pysmooth
