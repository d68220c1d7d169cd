// The equations S x = r that are left for the other effects once the leading one is eliminated.
// S is never formed: the combinations of levels stand for it.
#pragma once

#include <optional>

#include "effects/laplacian.hpp"
#include "effects/level_sums.hpp"

namespace fastreg {

class EffectSystem {
 public:
  using Vector = LargeArray<Quad>;

  EffectSystem(const LevelSums& sums, Team& team);

  // For four columns with these sums by level and these `squares`: improves the others' `effects`
  // as far as residuals in doubles can take them. See `improve`.
  void begin(const DDQuad* sums, Quad squares, double share, DDQuad* effects);

  // For four columns with these sums by level, given the others' `effects`: sets the leading ones,
  // and what the others leave of their sums. All in double-double.
  void find_residuals(const DDQuad* sums, DDQuad* effects, DDQuad* residuals);

  // An estimate of what each column's sum of squares would still lose to an exact solution.
  Quad errors(const DDQuad* residuals);

  // Adds conjugate-gradient steps to the others' `effects`, until each error is below `share` of
  // what is then left of its column's `squares`, or as small as doubles can make it.
  void improve(const DDQuad* residuals, Quad squares, double share, DDQuad* effects);

 private:
  template <class Entry, class Work>
  void sum_over_parts(std::vector<LargeArray<Entry>>& outs, Work work);
  void precondition(const Vector& residual, Vector& out) const;
  void iterate(Vector residual, Quad squares, Quad floors, double share, DDQuad* effects);
  void factorise();
  Vector rounded(const DDQuad* values) const;

  const LevelSums& sums_;
  Team& team_;
  const std::int64_t size_;
  LargeArray<DD> totals_;  // each level's weight
  std::vector<Links> parts_;
  std::vector<Vector> products_;
  std::vector<std::optional<LaplacianFactor>> factors_;  // once the diagonal has proved too weak
  // An estimate of the most that the inverse of S exceeds the preconditioner by. With it, a
  // residual bounds an error.
  double gain_ = 1e12;
};

}  // namespace fastreg
