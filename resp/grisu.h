#pragma once

#include <cstdint>

namespace shmdis::resp {

// significand * 10^exponent
struct Decimal {
  uint64_t significand;
  int exponent;
};

// A decimal that reads back as this positive, finite value, by Florian Loitsch's Grisu2 ("Printing Floating-Point
// Numbers Quickly and Accurately with Integers"). About once in a thousand it is not the shortest or the nearest that
// does, so std::to_chars would not always give the digits that Redis gives.
Decimal to_decimal(double value);

}  // namespace shmdis::resp
