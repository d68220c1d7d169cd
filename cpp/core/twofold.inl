// Double-double arithmetic (Dekker 1971, Knuth): a value is the unrounded sum hi + lo.
//
// Included once for doubles and once per vector type, inside a namespace that defines `Real` and
// `product_error`. Errors are about 2^-105 of the operands' size, not of the result's.

struct Twofold {
  Real hi{}, lo{};
};

FASTREG_INLINE Twofold two_sum(Real a, Real b) {
  const Real sum = a + b, b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

// For |large| >= |small|.
FASTREG_INLINE Twofold renormalise(Real large, Real small) {
  const Real sum = large + small;
  return {sum, small - (sum - large)};
}

FASTREG_INLINE Twofold two_product(Real a, Real b) {
  const Real product = a * b;
  return {product, product_error(a, b, product)};
}

FASTREG_INLINE Twofold operator-(Twofold a) { return {-a.hi, -a.lo}; }

FASTREG_INLINE Twofold operator+(Twofold a, Twofold b) {
  const Twofold sum = two_sum(a.hi, b.hi);
  return renormalise(sum.hi, sum.lo + (a.lo + b.lo));
}

FASTREG_INLINE Twofold operator-(Twofold a, Twofold b) { return a + -b; }

FASTREG_INLINE Twofold operator*(Twofold a, Twofold b) {
  const Twofold product = two_product(a.hi, b.hi);
  return renormalise(product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi));
}

// sum + a * b, with one renormalisation instead of two.
FASTREG_INLINE Twofold add_product(Twofold sum, Twofold a, Twofold b) {
  const Twofold product = two_product(a.hi, b.hi);
  return sum + Twofold{product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi)};
}

FASTREG_INLINE Twofold operator/(Twofold a, Twofold b) {
  const Real first = a.hi / b.hi;
  const Twofold rest = add_product(a, {-first, Real{}}, b);
  return renormalise(first, rest.hi / b.hi);
}

// Exact where `factor` is a power of two.
FASTREG_INLINE Twofold scaled(Twofold a, Real factor) { return {a.hi * factor, a.lo * factor}; }
