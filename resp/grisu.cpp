#include "resp/grisu.h"

#include <array>
#include <bit>
#include <numbers>

namespace shmdis::resp {
namespace {

using Wide = unsigned __int128;

// significand * 2^exponent
struct Binary {
  uint64_t significand;
  int exponent;
};

constexpr uint64_t rounded_top_half(Wide number) { return static_cast<uint64_t>((number + (Wide{1} << 63)) >> 64); }

// Which powers are kept, and which of them is chosen, show in the digits.
constexpr int kLeastPower = -348;
constexpr int kPowerStep = 8;
constexpr int kPowerCount = 87;
constexpr int kLeastFractionBits = 32;
constexpr int kMostFractionBits = 60;

constexpr auto kPowersOfTen = [] {
  constexpr int kRoomBits = 4;  // to multiply by ten
  std::array<Binary, kPowerCount> powers{};
  for (const int direction : {-1, 1}) {
    Wide significand = Wide{1} << 127;
    int exponent = -127;
    for (int power = 0; power >= kLeastPower && power < kLeastPower + kPowerStep * kPowerCount; power += direction) {
      if ((power - kLeastPower) % kPowerStep == 0) {
        powers[(power - kLeastPower) / kPowerStep] = {rounded_top_half(significand), exponent + 64};
      }
      significand = direction < 0 ? significand / 10 : (significand >> kRoomBits) * 10;
      exponent += direction < 0 ? 0 : kRoomBits;
      for (; significand >> 127 == 0; --exponent) significand <<= 1;
    }
  }
  return powers;
}();

int fraction_bits_after_scaling(int exponent, int index) { return -(exponent + kPowersOfTen[index].exponent + 64); }

int index_of_scale(int exponent) {
  const auto estimate = static_cast<int>(-(exponent + kPowerCount) * (std::numbers::ln2 / std::numbers::ln10));
  int index = (estimate - kLeastPower) / kPowerStep;
  while (fraction_bits_after_scaling(exponent, index) > kMostFractionBits) ++index;
  while (fraction_bits_after_scaling(exponent, index) < kLeastFractionBits) --index;
  return index;
}

}  // namespace

Decimal to_decimal(double value) {
  constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
  const auto bits = std::bit_cast<uint64_t>(value);
  const Binary exact = bits < kHiddenBit ? Binary{bits, -1074}
                                         : Binary{bits % kHiddenBit + kHiddenBit, static_cast<int>(bits >> 52) - 1075};

  // Scale the value and the points halfway to its neighbours, and narrow those by what scaling may have lost.
  const int shift = std::countl_zero(exact.significand);
  const uint64_t middle = exact.significand << shift;
  const uint64_t half_gap = uint64_t{1} << (shift - 1);
  const int index = index_of_scale(exact.exponent - shift);
  const int fraction_bits = fraction_bits_after_scaling(exact.exponent - shift, index);
  const auto scaled = [&](uint64_t point) { return rounded_top_half(Wide{point} * kPowersOfTen[index].significand); };
  const uint64_t top = scaled(middle + half_gap) - 1;
  const uint64_t bottom = scaled(middle - (exact.significand == kHiddenBit ? half_gap / 2 : half_gap)) + 1;

  // Take the fewest leading digits of the top that stay in the interval. Distances are measured down from the top.
  uint64_t to_bottom = top - bottom;
  uint64_t to_value = top - scaled(middle);
  uint64_t unit = uint64_t{1} << fraction_bits;  // of the last digit
  uint64_t dropped = top & (unit - 1);
  Decimal result{top >> fraction_bits, -(kLeastPower + index * kPowerStep)};
  if (dropped <= to_bottom) {
    for (; result.significand >= 10 && dropped + result.significand % 10 * unit <= to_bottom; unit *= 10) {
      dropped += result.significand % 10 * unit;
      result = {result.significand / 10, result.exponent + 1};
    }
  } else {
    do {
      dropped *= 10;
      to_bottom *= 10;
      to_value *= 10;
      result = {result.significand * 10 + (dropped >> fraction_bits), result.exponent - 1};
      dropped &= unit - 1;
    } while (dropped >= to_bottom);
  }

  // Lower the last digit while that comes nearer to the value.
  for (; dropped < to_value && to_bottom - dropped >= unit; dropped += unit, --result.significand) {
    if (dropped + unit >= to_value && to_value - dropped <= dropped + unit - to_value) break;
  }
  return result;
}

}  // namespace shmdis::resp
