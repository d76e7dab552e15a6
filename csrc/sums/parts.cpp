#include "sums/parts.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "sums/caches.hpp"
#include "sums/images.hpp"
#include "sums/part_output.hpp"
#include "sums/series/sphere.hpp"
#include "sums/some_windows.hpp"
#include "sums/strata.hpp"
#include "sums/tree_job.hpp"
#include "sums/unrolled.hpp"

namespace pysmooth {
namespace {

// Numbers held for carried parts at one time.
constexpr Index kMostCarried = 1 << 24;

using Views = std::vector<Strata::View>;

// Calls body(views, some windows, last) for the queries of each stratum. Those of one family come
// together, and `last` marks its end.
template <class Body>
void for_each_stratum(const Sample& sample, const Windows& windows, bool pooled, const Run& run,
                      const Body& body) {
  const Index count = windows.count(), categories = sample.space.categories;
  if (categories == 0) return body(Views{{sample, nullptr, 1, nullptr}}, windows, true);
  const auto strata = sample.caches->strata.get(windows.lambda_power, [&] {
    return std::make_shared<Strata>(sample, windows.lambda_power, run);
  });
  const Buffer<double> codes(count * categories);
  for (Index i = 0; i < count; ++i) {
    std::copy_n(windows.queries.codes + windows.query(i) * categories, categories,
                &codes[i * categories]);
  }
  const Locations asked(codes.data(), count, categories, Locations::kAlways, run);
  std::vector<std::vector<Row>> queries(asked.size);
  for (Index i = 0; i < count; ++i)
    queries[asked.merged() ? asked.of_row[i] : i].push_back(windows.query(i));
  std::map<Strata::Key, std::vector<Index>> families;
  for (Index s = 0; s < asked.size; ++s)
    families[strata->family(asked.x + s * categories)].push_back(s);
  for (const auto& [family, members] : families) {
    // This empty loop checks for an interrupt, which small strata would never do by themselves.
    parallel_for(run.serial(), 1, [](Index) {});
    std::optional<Strata::View> shared;
    for (const Index s : members) {
      const Views views =
          strata->views(asked.x + s * categories, pooled, shared ? &*shared : nullptr);
      if (!shared) shared.emplace(views[0]);
      Windows some = windows;
      some.subset = {queries[s].data(), std::ssize(queries[s])};
      some.queries.own &= &views[0].sample.space == &sample.space;
      body(views, some, s == members.back());
    }
  }
}

// The output for windows that have only a main part.
PartOutput main_output(const Sample& sample, const Windows& windows, const Output& whole,
                       std::uint8_t* refused) {
  return {{Output::kPart,
           whole.layout,
           whole.values,
           whole.width,
           whole.care,
           whole.least_response,
           {},
           refused},
          whole,
          sample,
          windows,
          {}};
}

// Gathers queries that share their main view, and sums all their other parts first.
class Batch {
 public:
  // `expanded` says that the series route has already tried these queries.
  Batch(const PartOutput& output, bool expanded, const Run& run)
      : space_(output.sample.space),
        windows_(output.windows),
        output_(output),
        expanded_(expanded),
        run_(run),
        images_(space_),
        cut_(2 * (std::log(space_.size) + 27 + 2 * output.layout.top_degree)),
        most_(kMostCarried / (Carried::width(output.layout) + 2 * space_.dim)) {
    if (space_.sphere > 0 && output.layout.top_degree > 0) rotation_.emplace(output.layout);
  }

  void add(const Views& views, const Windows& some) {
    if (!main_) main_.emplace(views[0]);
    const bool listed = some.subset.rows;
    for (Index i = 0, begin = 0; i < some.count(); ++i) {
      const Row query = some.query(i);
      if (listed) queries_.push_back(query);
      if (views.size() > 1 || !is_interior(query)) add_parts(views, query);
      if (std::ssize(owners_) < most_ && !(begin > 0 && i + 1 == some.count())) continue;
      for (; !listed && begin <= i; ++begin) queries_.push_back(begin);
      sum();
    }
    unlisted_ = !listed && !summed_;
  }

  // After the last queries of a family.
  void finish() {
    if (unlisted_ || !queries_.empty()) sum();
    main_.reset();
  }

 private:
  struct Pass {
    Strata::View view;
    std::vector<Row> parts;
  };

  // A quick test that no image of the query reaches the points.
  bool is_interior(Index query) const {
    const double reach =
        windows_.squared_radius_of(query) * (windows_.kernel.gaussian() ? cut_ : 2);
    for (int j = 0; j < space_.periods.size(); ++j) {
      const double at = windows_.queries.at[query * space_.dim + j], period = space_.periods[j];
      if (period == 0) continue;
      const double gap = std::min(at + period - space_.high[j], space_.low[j] - (at - period));
      if (!(gap > 0 && gap * space_.scale[j] * (gap * space_.scale[j]) > reach)) return false;
    }
    return true;
  }

  void add_parts(const Views& views, Row query) {
    const double* at = windows_.queries.at + Index{query} * space_.dim;
    const double squared_radius = windows_.squared_radius_of(query);
    if (squared_radius < 0) return;
    if (first_.size() == 0) first_ = Buffer<Row>(windows_.queries.count, -1);
    first_[query] = owners_.size();
    const Images::Reach reach{windows_.kernel, squared_radius, cut_, false};
    images_.for_each(at, at, reach, [&](const double* shift, double factor) {
      const bool moved = std::any_of(shift, shift + space_.dim, [](double s) { return s != 0; });
      for (const Strata::View& view : views) {
        // The main pass has the unmoved query on the main view, once.
        const double share = view.factor * (factor - (!moved && &view == &views[0]));
        if (share == 0) continue;
        auto place = places_.find(&view.sample);
        if (place == places_.end()) {
          place = places_.emplace(&view.sample, passes_.size()).first;
          passes_.push_back({view, {}});
        }
        passes_[place->second].parts.push_back(owners_.size());
        owners_.push_back(query), factors_.push_back(share);
        shifts_.insert(shifts_.end(), shift, shift + space_.dim);
      }
    });
  }

  void sum_plainly(const Sample& sample, const Windows& windows, const Output& output) const {
    if (!expanded_) return sum_in_one_pass(sample, windows, output, run_);
    const QueryOrder order(sample.space, windows.queries, run_, windows.subset);
    sum_in_order(Job(sample, windows, output), order.tree(), run_);
  }

  void sum() {
    const MomentLayout& layout = output_.layout;
    const Index count = std::ssize(owners_), dim = space_.dim;
    const Buffer<double> sums(count * Carried::width(layout));
    PartOutput output = output_;
    output.carried = {count,          owners_.data(), factors_.data(),
                      shifts_.data(), sums.data(),    count ? first_.data() : nullptr};
    Windows plain = windows_;
    plain.leave_out = nullptr, plain.own_points = nullptr;
    // Both passes on the main view then share its expansion, which is costly on several axes.
    if (count > 0 && dim > 1 && 2 * windows_.count() >= space_.size) plain.once = false;

    for (const Pass& pass : passes_) {
      const Index size = std::ssize(pass.parts);
      const Buffer<double> at(size * dim), radii(windows_.squared_radii ? size : 0);
      for (Index i = 0; i < size; ++i) {
        const Index part = pass.parts[i], query = owners_[part];
        for (Index j = 0; j < dim; ++j)
          at[i * dim + j] = windows_.queries.at[query * dim + j] + shifts_[part * dim + j];
        if (windows_.squared_radii) radii[i] = windows_.squared_radii[query];
      }
      Windows moved = plain;
      moved.queries = {at.data(), size}, moved.subset = {};
      moved.squared_radii = windows_.squared_radii ? radii.data() : nullptr;
      output.parts = pass.parts.data();
      sum_plainly(pass.view.sample, moved, output);
    }

    output.parts = nullptr, output.factor = main_->factor;
    output.cut = space_.periods.size() && windows_.kernel.gaussian() ? cut_ : 0;
    output.rotation = rotation_ ? &*rotation_ : nullptr;
    if (!queries_.empty()) plain.subset = {queries_.data(), std::ssize(queries_)};
    plain.queries.own &= &main_->sample.space == &space_;
    sum_plainly(main_->sample, plain, output);
    queries_.clear(), owners_.clear(), factors_.clear(), shifts_.clear();
    passes_.clear(), places_.clear();
    summed_ = true, unlisted_ = false;
  }

  const Space& space_;
  const Windows& windows_;
  const PartOutput& output_;
  const bool expanded_;
  const Run& run_;
  Images images_;
  const double cut_;
  const Index most_;
  std::optional<Rotation> rotation_;
  std::optional<Strata::View> main_;
  // The queries of the current batch. The list stays empty while they may be all the queries.
  std::vector<Row> queries_;
  bool unlisted_ = false, summed_ = false;
  // The arrays of Carried.
  std::vector<Row> owners_;
  std::vector<double> factors_, shifts_;
  Buffer<Row> first_;
  // One for each view that has carried parts, and its place among them.
  std::vector<Pass> passes_;
  std::map<const Sample*, std::size_t> places_;
};

}  // namespace

void run_gathering(const Sample& sample, const Windows& windows, const Output& output,
                   int proxy_order, const Run& run,
                   void (*serve)(const void*, const Parts&, const Tree&, Index, Index),
                   const void* closure) {
  if (windows.count() == 0) return;
  for_each_stratum(sample, windows, false, run, [&](const Views& views, const Windows& some, bool) {
    std::deque<TreeJob> jobs;
    std::vector<Part> list;
    for (const Strata::View& view : views) {
      jobs.emplace_back(Job(view.sample, some, output), proxy_order, run);
      list.push_back({&jobs.back(), view.factor, view.points});
    }
    const Parts parts{sample, list.data(), static_cast<int>(list.size())};
    const QueryOrder order(sample.space, some.queries, run, some.subset);
    const Index asked = output.queries_per_task;
    parallel_ranges(
        run, order.tree().size, asked ? asked : queries_per_sum(order.tree()),
        [&](Index begin, Index end) { serve(closure, parts, order.tree(), begin, end); });
  });
}

void sum_in_parts(const Sample& sample, const Windows& all, const Output& output, const Run& run) {
  const Space& space = sample.space;
  const Job job(sample, all, output);
  // A lattice can close on itself, and then costs no more than on a line.
  Leftovers left;
  const bool closed = all.kernel.gaussian() && space.dim > 1 && space.sphere == 0 &&
                      !space.categories &&
                      !(all.leave_out && copies_overlap(space, all.kernel, all.squared_radius)) &&
                      sum_by_series(job, run, left, true);
  const bool served = closed || sum_on_sphere(job, run, left);
  if (served && left.count == 0) return;
  const Windows windows = served ? left.of(all) : all;

  const Buffer<std::uint8_t> refused(windows.queries.count, job.route == kCareful);
  const PartOutput total = main_output(sample, windows, output, refused.data());
  if (job.route != kCareful && !sum_unrolled(sample, windows, total, run)) {
    Batch batch(total, closed, run);
    for_each_stratum(sample, windows, true, run,
                     [&](const Views& views, const Windows& some, bool last) {
                       batch.add(views, some);
                       if (last) batch.finish();
                     });
  }
  const SomeWindows rest(windows, [&](Index query) { return refused[query]; });
  if (output.refused) {
    for (Index i = 0; i < rest.count(); ++i) output.refused[rest.query(i)] = true;
    return;
  }
  gather_windows(sample, rest, output, proxy_order(job), run,
                 [](const auto&... range) { PYSMOOTH_DISPATCH(sum_carefully)(range...); });
}

}  // namespace pysmooth
