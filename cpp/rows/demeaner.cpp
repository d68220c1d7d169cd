#include "rows/demeaner.hpp"

namespace fastreg {

Demeaner::Demeaner(const ModelRows& model)
    : absorption_(*model.absorption),
      parts_(absorption_.effects.table.groups()),
      weight_scale_(2 *
                    (absorption_.effects.frame.exponents[0] - model.solution.frame[0].exponent)),
      gathered_(kBlockRows),
      response_(kBlockRows) {
  const auto add = [&](int place, int j) {
    const int column = absorption_.columns[j];
    if (column <= 0) return;
    const PowerOfTwo scale(absorption_.effects.exponent_for(model.solution, j, column));
    parts_[column / kQuad].push_back({place, column % kQuad, scale});
  };
  for (int i = 1; i < std::ssize(model.dense); ++i) add(i, model.dense[i]);
  add(-1, model.predictors());
}

void Demeaner::take_effects(RowSpan rows, DDSpan panel) {
  const Effects& effects = absorption_.effects;
  const int count = static_cast<int>((rows_ = rows).count);
  for (int g = 0; g < std::ssize(parts_); ++g) {
    if (g > 0 && parts_[g].empty()) continue;
    std::fill_n(gathered_.begin(), count, DDQuad{});
    for (int f = 0; f < effects.levels.effects(); ++f) {
      level_kernels().gather(effects.table.group(g) + effects.levels.first(f),
                             absorption_.codes[f] + rows.first, count, gathered_.data());
    }
    for (int r = 0; g == 0 && r < count; ++r) probes_[r] = gathered_[r].hi[0];
    for (const auto [place, lane, scale] : parts_[g]) {
      const DDSpan out = place < 0 ? response_.data() : panel + place * kPanelStride;
      for (int r = 0; place < 0 && r < count; ++r) out.set(r, scale(gathered_[r][lane]));
      for (int r = 0; place >= 0 && r < count; ++r) out.set(r, out[r] - scale(gathered_[r][lane]));
    }
  }
  for (const std::int32_t* const codes : absorption_.codes) {
    for (int r = 0; r < count; ++r) {
      if (codes[rows.first + r] < 0) response_.data().hi[r] = probes_[r] = kNaN;
    }
  }
}

void Demeaner::add_effects(DDSpan fitted) const {
  const ConstDDSpan own = response_.data();
  for (int r = 0; r < rows_.count; ++r) fitted.set(r, fitted[r] + own[r]);
}

void Demeaner::add_leverages(DDSpan forms) const {
  for (int r = 0; r < rows_.count; ++r) {
    const std::int32_t level = absorption_.codes[0][rows_.first + r];
    const double weight = level < 0 ? kNaN : weight_scale_(absorption_.effects.weights[level]);
    forms.set(r, forms[r] + DD{1 / weight});
  }
}

}  // namespace fastreg
