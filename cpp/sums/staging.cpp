#include "sums/staging.hpp"

#include "state/moments.hpp"

namespace fastreg {

Staging::Staging(const MatrixView& matrix, int block_rows, const Panel& panel, bool reads_strided,
                 const Panel* low)
    : matrix_(matrix),
      block_rows_(block_rows),
      kernels_(kernel().load),
      panel_(panel),
      reads_strided_(reads_strided),
      low_(low),
      scratch_(2),
      calculator_(matrix),
      has_low_(matrix.dense_width()),
      layouts_(matrix.dense_width()) {}

void Staging::restart() {
  whole_.clear();
  rounded_.assign(matrix_.dense_width(), false);
  for (int j = 1; j < matrix_.dense_width(); ++j) {
    if (is_float(view(j).type)) whole_.push_back(j);
  }
  choose_layouts();
}

// Looking for fractions needs contiguous values, so strided ones are converted until then.
void Staging::choose_layouts() {
  for (int j = 1, width = matrix_.dense_width(); j < width; ++j) {
    const ColumnView& column = view(j);
    // The kernel reads 16 bytes a row. These strides keep them between the array's own values.
    const bool has_room = column.stride >= 16 && column.stride <= 4096;
    if (j + 1 < width && are_neighbours(column, view(j + 1))) {
      const bool stays = reads_strided_ && has_fractions(j) && has_fractions(j + 1);
      layouts_[j++] = stays ? Layout::kPair : Layout::kConvertedPair;
    } else if (column.is_native_double() && has_room) {
      layouts_[j] = reads_strided_ && has_fractions(j) ? Layout::kStrided
                    : reads_strided_                   ? Layout::kConverted
                                                       : Layout::kConvertedHalf;
    } else {
      layouts_[j] = column.is_contiguous_double() ? Layout::kContiguous : Layout::kConverted;
    }
  }
}

void Staging::convert(int column, RowSpan rows, double* out) {
  const Program* const program = view(column).program;
  if (!program) return kernels_.convert(view(column), rows, out);
  double* const low = low_ ? (*low_)[column] : scratch_[1];
  has_low_[column] = calculator_.run(*program, rows, column, {out, low}).has_low;
  rounded_[column] |= has_low_[column];
}

double* Staging::stage(RowSpan rows, PackedColumn* columns) {
  const auto point = [&](int j, const void* source, std::ptrdiff_t stride, bool is_strided) {
    columns[j].source = static_cast<const char*>(source);
    columns[j].stride = stride, columns[j].is_strided = is_strided;
  };
  const auto converted = [&](int j) {
    point(j, panel_[j], sizeof(double), false);
    return panel_[j];
  };
  // The last row has no room after it.
  const bool is_run =
      rows.count >= block_rows_ && rows.first + rows.count < matrix_.rows && !rows.index;
  double* spare = nullptr;
  for (int j = 1, width = matrix_.dense_width(); j < width; ++j) {
    const Layout layout = is_run ? layouts_[j] : Layout::kConverted;
    const ColumnView& column = view(j);
    if (layout == Layout::kConverted) {
      convert(j, rows, converted(j));
      std::fill(panel_[j] + rows.count, panel_[j] + block_rows_, kNaN);
    } else if (layout == Layout::kConvertedPair) {
      kernels_.convert_pair(column, rows, converted(j));
      converted(++j);
    } else if (layout == Layout::kConvertedHalf) {
      kernels_.convert_pair(column, rows, converted(j));
    } else {
      const bool is_strided = layout != Layout::kContiguous;
      point(j, column.data + rows.first * column.stride, column.stride, is_strided);
      if (is_strided) spare = scratch_[0];
      if (layout == Layout::kPair) point(++j, spare, 0, false);
    }
  }
  fractional_.clear();
  for (const int j : whole_) {
    const auto* const values = reinterpret_cast<const double*>(columns[j].source);
    if (!kernels_.all_whole(values, std::max<int>(rows.count, block_rows_)))
      fractional_.push_back(j);
  }
  return spare;
}

void Staging::note_fractions(RowSpan rows, std::span<const int> unused) {
  if (fractional_.empty()) return;
  for (const int j : fractional_) {
    if (unused.empty() || !kernels_.all_whole(reload(j, rows, unused), block_rows_)) {
      std::erase(whole_, j);
    }
  }
  choose_layouts();
}

const double* Staging::reload(int column, RowSpan rows, std::span<const int> unused) {
  convert(column, rows, scratch_[0]);
  for (const int row : unused) scratch_[0][row] = kNaN;
  return scratch_[0];
}

}  // namespace fastreg
