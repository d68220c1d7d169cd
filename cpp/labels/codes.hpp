// A column as codes: 0, 1, ... for its values in the order that they turn up, and -1 for missing.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "core/column_view.hpp"
#include "core/team.hpp"
#include "labels/arrow.hpp"

namespace fastreg {

using TextChunks = std::deque<arrow::Held<arrow::Array>>;

// For integers, bools, float32 and float64 in native byte order. NaN is missing, and -0.0 is 0.0.
// Returns the first row of each code.
std::vector<std::int64_t> encode_numbers(const ColumnView& column, std::int64_t rows,
                                         std::int32_t* codes, Team& team);

// For one of Arrow's three formats of text. Returns each code's text, which lies in `chunks`.
std::vector<std::string_view> encode_text(std::string_view format, const TextChunks& chunks,
                                          std::int32_t* codes, Team& team);

}  // namespace fastreg
