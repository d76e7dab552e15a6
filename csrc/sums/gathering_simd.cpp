#include "sums/gathering.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// In squared radii: a copy so much farther than the nearest is as negligible as the points that a
// neighbourhood drops.
PYSMOOTH_INLINE double cut_for(const Job& job) {
  return job.output.care.for_slopes ? 200 : 80 + 5 * job.top_degree;
}

}  // namespace

Gathering::Gathering(const Parts& parts)
    : parts_(parts),
      job_(*parts.list[0].job),
      space_(parts.whole.space),
      on_sphere_(space_.sphere > 0 && space_.has_parts()),
      neighbourhoods_(parts.count, nullptr),
      tally_(job_),
      images_(space_),
      box_(2 * job_.dim),
      image_(job_.dim),
      offsets_(job_.dim * kFan) {}

Gathering::Gathering(const Parts& parts, const Windows& folded) : Gathering(parts) {
  folded_ = &folded;
}

Gathering::~Gathering() {
  for (int p = 0; p < parts_.count; ++p) delete neighbourhoods_[p];
}

Lanes Gathering::collect(const Tile& tile, Lanes lanes, const Vec* at) {
  tile_ = tile, lanes_ = lanes, at_ = at, segment_count_ = 0;
  if (tile.leave_out) {
    const Index* own_points = job_.windows.own_points;
    own_ = from_lanes([&](int lane) -> double {
      if (!((tile.leave_out & lanes) >> lane & 1)) return kNaN;
      return own_points ? own_points[tile.rows[lane]] : tile.rows[lane];
    });
  }
  if (on_sphere_) tangent_ = Tangent(at, space_.sphere);
  if (space_.periods.size() == 0 || !space_.has_parts())
    return collect_image(tile, lanes, nullptr, 1);

  const Kernel kernel = job_.windows.kernel;
  double largest = max_lanes(select(lanes, tile.squared_radius, Vec{}));
  // The largest radius decides which images there are, so it must suit every lane.
  const Lanes smaller = lanes & below(tile.squared_radius, splat(largest));
  for (int j = 0; smaller && j < job_.dim; ++j) {
    if (folded_ || image_stride(space_, j, kernel, __builtin_sqrt(largest)) > 1) return smaller;
  }
  if (folded_) largest = folded_->squared_radius_of(tile.rows[__builtin_ctz(lanes)]);
  double *const low = &box_[0], *const high = &box_[job_.dim];
  enclose_lanes(at, lanes, job_.dim, low, high);
  Lanes apart = 0;
  images_.for_each(
      low, high, {kernel, largest, cut_for(job_), true},
      [&](const double* shift, double factor) {
        if (!apart) apart = collect_image(tile, lanes, shift, factor);
      },
      folded_ ? Images::kOthers : Images::kAll);
  return apart;
}

Lanes Gathering::collect_image(Tile tile, Lanes lanes, const double* shift, double factor) {
  const int dim = job_.dim;
  bool shifted = false;
  for (int j = 0; j < dim; ++j) {
    image_[j] = shift ? at_[j] + shift[j] : at_[j];
    shifted |= shift && shift[j] != 0;
  }
  if (folded_) {
    // Seen from the middle of a cycle, no point is farther than its nearest copy by more than half
    // a period. A Gaussian's list has that much to spare, and a ball grows by it.
    const Kernel kernel = job_.windows.kernel;
    const double radius =
        __builtin_sqrt(folded_->squared_radius_of(tile.rows[__builtin_ctz(lanes)]));
    for (int j = 0; j < dim; ++j) {
      if (!copies_overlap(space_, j, kernel, radius)) continue;
      const double half = space_.periods[j] / 2, u = half * job_.scale[j];
      image_[j] = splat(half);
      if (!kernel.gaussian()) tile.squared_radius += u * u * (1 + 1e-9);
    }
  }
  for (int p = 0; p < parts_.count; ++p) {
    const Part& part = parts_.list[p];
    if (!neighbourhoods_[p]) neighbourhoods_[p] = new Neighbourhood(*part.job);
    Neighbourhood& found = *neighbourhoods_[p];
    const Vec* own = shifted && tile.leave_out ? at_ : nullptr;
    if (!found.collect(tile, lanes, image_.data(), true, tally_, own))
      return found.lower_lanes(lanes, image_.data());
    const Index s = segment_count_++, begin = s ? segments_[s - 1].end : 0;
    segments_.grow(s + 1), shifts_.grow((s + 1) * dim), list_.grow(begin + found.size());
    segments_[s] = {&part, factor * part.factor, begin + found.size(), s * dim, shifted};
    for (int j = 0; j < dim; ++j) shifts_[s * dim + j] = shift ? shift[j] : 0;
    for (Index e = 0; e < found.size(); ++e) list_[begin + e] = found.list()[e];
  }
  if ((work_ += 256) > 1 << 14) work_ = 0, checkpoint();
  return 0;
}

Index Gathering::list_copies(const Profile& profile) {
  const int dim = job_.dim;
  double *const low = &box_[0], *const high = &box_[dim];
  enclose_lanes(at_, lanes_, dim, low, high);
  const double squared_radius = max_lanes(select(lanes_, profile.squared_radius, Vec{}));
  Index count = 0;
  images_.for_each(
      low, high, {profile.kernel, squared_radius, 64, true},
      [&](const double* shift, double factor) {
        copies_.grow(++count * (dim + 1));
        double* const copy = &copies_[(count - 1) * (dim + 1)];
        for (int j = 0; j < dim; ++j) copy[j] = shift[j];
        copy[dim] = factor;
      },
      Images::kOverlapping);
  return count;
}

Vec Gathering::distance(const Vec* from, const double* x, int i) const {
  return squared_distance<0>(from, x, i, job_.metric, job_.dim);
}

void Gathering::find_nearest(Frame& frame, bool move) const {
  const int dim = job_.dim, columns = job_.columns;
  Vec nearest = splat(kInfinity);
  const Segment* current = nullptr;
  for_each_block([&](const Segment& segment, const double* x, const Weighed& block) {
    const double* shift = &shifts_[segment.shift];
    for (int j = 0; current != &segment && j < dim; ++j) image_[j] = at_[j] + shift[j];
    current = &segment;
    for (int i = 0; i < kFan; ++i) {
      bool valued = false;
      for (int c = 0; c < columns && !valued; ++c) valued = block.values[c * kFan + i] != 0;
      if (!valued) continue;
      const Vec squared = squared_distance<0>(image_.data(), x, i, job_.metric, dim);
      Mask nearer = squared < nearest;
      if (tile_.leave_out) nearer &= own_ != splat(block.point(i));
      nearest = nearer ? squared : nearest;
      for (int j = 0; move && j < dim; ++j)
        frame.centre[j] = nearer ? splat(x[j * kFan + i] - shift[j]) : frame.centre[j];
    }
  });
  if (move && on_sphere_) {
    const Vec north = tangential(0, frame.centre.data(), 1),
              east = tangential(1, frame.centre.data(), 1);
    frame.centre[0] = at_[0] + north, frame.centre[1] = at_[1] + east, frame.centre[2] = at_[2];
  }
  if (!job_.windows.kernel.gaussian()) return;
  frame.nearest = nearest < kInfinity ? nearest : Vec{};
  frame.log2_factor =
      select(below(Vec{}, frame.nearest), kHalfLog2E * frame.nearest / tile_.squared_radius, Vec{});
}

}  // namespace pysmooth::PYSMOOTH_ISA
