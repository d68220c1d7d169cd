// The inner loops of fixed effects. They take four columns at a time, so that a level's sums fill
// one cache line.
#pragma once

#include <cstdint>

#include "core/double_double.hpp"

namespace fastreg {

constexpr int kQuad = 4;

struct Quad {
  double lanes[kQuad];

  double operator[](int lane) const { return lanes[lane]; }
  double& operator[](int lane) { return lanes[lane]; }
};

inline void add_multiple(double factor, const Quad& x, Quad& sum) {
  for (int lane = 0; lane < kQuad; ++lane) sum[lane] += factor * x[lane];
}

struct DDQuad {
  Quad hi, lo;

  DD operator[](int lane) const { return {hi[lane], lo[lane]}; }
  void set(int lane, DD value) { hi[lane] = value.hi, lo[lane] = value.lo; }
};

// The combinations of levels that occur with the levels [first, stop) of the leading effect.
struct Links {
  std::int64_t first, stop;
  const std::int64_t* starts;  // each leading level's first combination
  int width;                   // the number of other effects
  const std::int32_t* others;  // their levels, numbered through all those effects
  const std::uint32_t* counts;
  const DD* weights;  // if not null, in place of the counts
  const DD* totals;   // the weight of each leading level; 0 if it has no rows

  DD weight(std::int64_t c) const { return weights ? weights[c] : DD{double(counts[c])}; }
};

struct LevelKernels {
  // Four columns of a panel as rows, times the weights if there are any.
  void (*transpose)(ConstDDSpan panel, const DD* weights, int rows, DDQuad* out);
  // table[levels[r]] += values[r], for each r that is listed
  void (*add_rows)(const DDQuad* values, const int* listed, int count, const std::int32_t* levels,
                   DDQuad* table);
  // out += S x, where S is what the leading effect leaves of the other effects' cross-products.
  // With the leading `sums`, it adds what their own effects give the other levels too.
  void (*multiply)(const Links& links, const Quad* x, const DDQuad* sums, Quad* out);
  // With x for the other effects: the `leading` ones that suit their `sums`; and out += the sums,
  // by the other levels, of all those effects.
  void (*fit_leading)(const Links& links, const DDQuad* sums, const DDQuad* x, DDQuad* leading,
                      DDQuad* out);
  // out[i] += the sum over the rows of a[i] * b
  void (*products)(const DDQuad* a, const DDQuad* b, std::int64_t rows, DDQuad* out);
  // values[r] += table[levels[r]], unless the level is negative
  void (*gather)(const DDQuad* table, const std::int32_t* levels, int rows, DDQuad* values);
};

// Those of the running kernel. AVX-512 uses AVX2's, whose vectors have four lanes.
const LevelKernels& level_kernels();
extern const LevelKernels kVectorLevelKernels, kPortableLevelKernels;

}  // namespace fastreg
