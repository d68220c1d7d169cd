// The middle of a sandwich covariance: products of the scores w * e * v, in the solution's frame.
#pragma once

#include "rows/evaluator.hpp"

namespace fastreg {

void add_to(Triangle& sum, const Triangle& more);

struct RowMeat {
  Fingerprint fingerprint;
  Triangle products;
  std::int64_t pinned_rows = 0;  // of leverage 1, which add nothing to `products`
  Triangle pinned;               // their weighted cross-products
};

// Each row's squared score over (1 - h)^power. `inverse` is needed unless the power is 0.
RowMeat heteroskedastic_meat(const ModelRows& model, const Triangle* inverse, int power,
                             Team& team);

}  // namespace fastreg
