// Takes each column's own effects out of a block of rows.
#pragma once

#include "rows/model_rows.hpp"

namespace fastreg {

class Demeaner {
 public:
  explicit Demeaner(const ModelRows& model);

  // From the panel of the model's dense columns. The other members then tell of these rows.
  void take_effects(RowSpan rows, DDSpan panel);
  // Adds the response's; NaN in a row whose level has none.
  void add_effects(DDSpan fitted) const;
  // Adds what the one effect gives to v'Av: the inverse of the level's weight.
  void add_leverages(DDSpan forms) const;
  const double* probes() const { return probes_; }

 private:
  struct Part {
    int place, lane;  // the response's place is -1
    PowerOfTwo scale;
  };

  const Absorption& absorption_;
  std::vector<std::vector<Part>> parts_;  // by the table's group of columns
  PowerOfTwo weight_scale_;
  RowSpan rows_;
  LargeArray<DDQuad> gathered_;
  DDArray response_;
  double probes_[kBlockRows];
};

}  // namespace fastreg
