// Clients see scores and distances to the last bit, so the constants and the order of operations are Redis's.
#include "partition/values/geo.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shmdis::partition {
namespace {

constexpr double kEarthRadiusMeters = 6372797.560856;
constexpr double kHalfEquatorMeters = 20037726.37;
constexpr double kRadiansPerDegree = std::numbers::pi / 180;
constexpr int kFinestBits = 26;

// Degrees from -limit to limit, in 2^bits steps.
struct Axis {
  double limit;

  [[nodiscard]] uint32_t index_of(double degrees, int bits) const {
    return static_cast<uint32_t>((degrees + limit) / (2 * limit) * (1 << bits));
  }
  [[nodiscard]] double start_of(uint32_t index, int bits) const {
    return -limit + static_cast<double>(index) / (1 << bits) * (2 * limit);
  }
  [[nodiscard]] double middle_of(uint32_t index) const {
    return std::clamp((start_of(index, kFinestBits) + start_of(index + 1, kFinestBits)) / 2, -limit, limit);
  }
};
constexpr Axis kLongitude{180};
constexpr Axis kLatitude{85.05112878};
constexpr Axis kLatitudeToPoles{90};

// Ones and zeros in alternating runs of 1, 2, 4 and so on.
constexpr uint64_t kRuns[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
                              0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff};

uint64_t spread_to_even_bits(uint64_t bits) {
#pragma GCC unroll 5
  for (int level = 4; level >= 0; --level) bits = (bits | bits << (1 << level)) & kRuns[level];
  return bits;
}

uint32_t gather_even_bits(uint64_t bits) {
  bits &= kRuns[0];
#pragma GCC unroll 5
  for (int level = 0; level < 5; ++level) bits = (bits | bits >> (1 << level)) & kRuns[level + 1];
  return static_cast<uint32_t>(bits);
}

uint64_t interleave(uint32_t column, uint32_t row) {
  return spread_to_even_bits(column) << 1 | spread_to_even_bits(row);
}

double meters_between_latitudes(double first, double second) {
  return kEarthRadiusMeters * std::fabs(second * kRadiansPerDegree - first * kRadiansPerDegree);
}

// What a search needs of one axis: the step that holds the center, its two neighbours, and how far the area reaches.
struct Span {
  Axis axis;
  double center;
  double reach;

  [[nodiscard]] uint32_t step(int direction, int bits) const {
    const uint32_t own = axis.index_of(center, bits);
    return direction == 0 ? own : (own + direction) & ((1U << bits) - 1);
  }
  [[nodiscard]] bool outgrows_neighbours(int bits) const {
    return axis.start_of(step(1, bits) + 1, bits) < center + reach ||
           axis.start_of(step(-1, bits), bits) > center - reach;
  }
  [[nodiscard]] bool needs(int direction, int bits) const {
    if (direction == 0 || bits == 1) return true;
    return direction > 0 ? !(axis.start_of(step(0, bits) + 1, bits) > center + reach)
                         : !(axis.start_of(step(0, bits), bits) < center - reach);
  }
};

// A grid whose cells are about as large as the radius. They narrow towards the poles.
int estimate_bits(double radius_meters, double latitude) {
  if (radius_meters == 0) return kFinestBits;
  int bits = -1;
  for (; radius_meters < kHalfEquatorMeters; radius_meters *= 2) ++bits;
  return std::clamp(bits - int{std::fabs(latitude) > 66} - int{std::fabs(latitude) > 80}, 1, kFinestBits);
}

// Visits the ranges of scores of the center's cell and of those around it that the area touches.
void for_each_cell(const GeoArea& area, FunctionRef<void(double first, double end)> visit) {
  const auto [longitude, latitude] = area.center;
  const double half_width = area.is_box ? area.width / 2 : area.radius;
  const double half_height = area.is_box ? area.height / 2 : area.radius;
  const Span rows{kLatitude, latitude, area.unit_meters * half_height / kEarthRadiusMeters / kRadiansPerDegree};
  const double narrowest = std::cos((std::fabs(latitude) + rows.reach) * kRadiansPerDegree);
  const Span columns{kLongitude, longitude,
                     area.unit_meters * half_width / kEarthRadiusMeters / narrowest / kRadiansPerDegree};

  const double radius = area.is_box ? std::hypot(half_width, half_height) : area.radius;
  int bits = estimate_bits(radius * area.unit_meters, latitude);
  if (bits > 1 && (rows.outgrows_neighbours(bits) || columns.outgrows_neighbours(bits))) --bits;

  constexpr std::pair<int, int> kEastAndNorth[] = {{0, 0}, {0, 1},  {0, -1}, {1, 0},  {-1, 0},
                                                   {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};
  const int shift = 2 * (kFinestBits - bits);
  uint64_t last_cell = UINT64_MAX;
  for (const auto& [east, north] : kEastAndNorth) {
    if (!columns.needs(east, bits) || !rows.needs(north, bits)) continue;
    // In the coarsest grid, opposite neighbours are one cell.
    const uint64_t cell = interleave(columns.step(east, bits), rows.step(north, bits));
    if (std::exchange(last_cell, cell) == cell) continue;
    visit(static_cast<double>(cell << shift), static_cast<double>((cell + 1) << shift));
  }
}

std::optional<double> meters_if_inside(const GeoArea& area, GeoPoint point) {
  const double northing_meters = meters_between_latitudes(point.latitude, area.center.latitude);
  if (area.is_box) {
    if (northing_meters > area.height * area.unit_meters / 2 ||
        point.meters_to({area.center.longitude, point.latitude}) > area.width * area.unit_meters / 2) {
      return std::nullopt;
    }
    return area.center.meters_to(point);
  }
  // Spares the trigonometry for many points. The margin is far more than rounding can account for.
  const double radius_meters = area.radius * area.unit_meters;
  if (northing_meters > radius_meters + 1) return std::nullopt;
  const double meters = area.center.meters_to(point);
  return meters > radius_meters ? std::nullopt : std::optional(meters);
}

}  // namespace

GeoPoint GeoPoint::from_score(double score) {
  // ZADD can store any score. One that is no cell's still gives some point on the map.
  const uint64_t cell = std::fabs(score) < 0x1p63 ? static_cast<int64_t>(score) : 0;
  return {kLongitude.middle_of(gather_even_bits(cell >> 1)), kLatitude.middle_of(gather_even_bits(cell))};
}

bool GeoPoint::is_valid() const {
  return std::fabs(longitude) <= kLongitude.limit && std::fabs(latitude) <= kLatitude.limit;
}

double GeoPoint::score() const {
  return static_cast<double>(
      interleave(kLongitude.index_of(longitude, kFinestBits), kLatitude.index_of(latitude, kFinestBits)));
}

std::string GeoPoint::geohash() const {
  constexpr std::string_view kDigits = "0123456789bcdefghjkmnpqrstuvwxyz";
  const uint64_t cell =
      interleave(kLongitude.index_of(longitude, kFinestBits), kLatitudeToPoles.index_of(latitude, kFinestBits));
  std::string text;
  for (int shift = 2 * kFinestBits - 5; shift >= 0; shift -= 5) text += kDigits[cell >> shift & 31];
  return text + kDigits[0];
}

// The haversine formula.
double GeoPoint::meters_to(GeoPoint other) const {
  const double across = std::sin((other.longitude * kRadiansPerDegree - longitude * kRadiansPerDegree) / 2);
  if (across == 0) return meters_between_latitudes(latitude, other.latitude);
  const double from = latitude * kRadiansPerDegree;
  const double to = other.latitude * kRadiansPerDegree;
  const double along = std::sin((to - from) / 2);
  const double haversine = along * along + std::cos(from) * std::cos(to) * across * across;
  return 2 * kEarthRadiusMeters * std::asin(std::sqrt(std::min(haversine, 1.0)));
}

std::vector<GeoMatch> GeoArea::search(const SortedSetValue& set, size_t most) const {
  constexpr size_t kBatch = 128;
  std::vector<GeoMatch> matches;
  const auto consider = [&](std::string_view member, double score) {
    if (matches.size() == most) return;
    const std::optional<double> meters = meters_if_inside(*this, GeoPoint::from_score(score));
    if (meters) matches.push_back({{member, score}, *meters});
  };
  for_each_cell(*this, [&](double first_score, double end_score) {
    const size_t end = set.count_below(end_score, false);
    for (size_t rank = set.count_below(first_score, false); rank < end && matches.size() < most; rank += kBatch) {
      set.for_each({rank, std::min(kBatch, end - rank)}, false, consider);
    }
  });
  return matches;
}

}  // namespace shmdis::partition
