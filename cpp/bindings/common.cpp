#include "bindings/common.hpp"

#include <bit>

namespace fastreg::bindings {
namespace {

Type type_of(const py::dtype& dtype) {
  const auto size = static_cast<std::size_t>(dtype.itemsize());
  const auto among = [&](Type widest) {
    return static_cast<Type>(static_cast<int>(widest) + 3 - std::countr_zero(size));
  };
  if (dtype.kind() == 'b') return Type::kBool;
  if (dtype.kind() == 'i' && size <= 8) return among(Type::kInt64);
  if (dtype.kind() == 'u' && size <= 8) return among(Type::kUInt64);
  if (dtype.kind() == 'f' && size <= 8) return among(Type::kFloat64);
  if (dtype.kind() == 'f' && size == sizeof(long double)) return Type::kLongDouble;
  throw py::type_error("values must be floats, integers or bools");
}

bool is_swapped(const py::dtype& dtype) {
  return dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<');
}

py::tuple fields(const py::handle& object, std::size_t at_least) {
  if (!py::isinstance<py::tuple>(object) || py::len(object) < at_least) {
    throw py::type_error("expected a Matrix, Cells or Numbers");
  }
  return py::reinterpret_borrow<py::tuple>(object);
}

}  // namespace

py::array HeldMatrix::hold(const py::handle& object) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("expected a NumPy array");
  const py::array& array = held_.emplace_back(py::reinterpret_borrow<py::array>(object));
  if (array.ndim() < 1 || array.ndim() > 2) throw py::value_error("expected 1 or 2 dimensions");
  if (held_.size() == 1) view_.rows = array.shape(0);
  if (array.shape(0) != view_.rows) throw py::value_error("the columns differ in length");
  return array;
}

std::vector<ColumnView> HeldMatrix::columns_of(const py::handle& numbers) {
  const py::tuple parts = fields(numbers, 3);
  if (py::isinstance<py::tuple>(parts[0])) return {computed(parts)};
  const py::array values = hold(parts[0]);
  const auto width_of = [](const py::array& array) {
    return array.ndim() == 2 ? array.shape(1) : 1;
  };
  const auto column_of = [](const py::array& array, py::ssize_t j) {
    return static_cast<const char*>(array.data()) + (j ? j * array.strides(1) : 0);
  };
  if (width_of(values) >= kMaxWidth) throw py::value_error("too many columns");

  const py::dtype dtype = values.dtype();
  ColumnView like{nullptr, values.strides(0), type_of(dtype), static_cast<int>(dtype.itemsize()),
                  is_swapped(dtype)};
  like.ticks_per_day = parts[2].cast<double>();
  if (!(like.ticks_per_day >= 0 && like.ticks_per_day < 1e30)) throw py::value_error("bad unit");
  std::vector<ColumnView> columns(width_of(values), like);
  for (py::ssize_t j = 0; j < std::ssize(columns); ++j) columns[j].data = column_of(values, j);

  if (!parts[1].is_none()) {
    const py::array missing = hold(parts[1]);
    if (missing.dtype().kind() != 'b' || width_of(missing) != width_of(values)) {
      throw py::value_error("a mask must be of bools, in the shape of the values");
    }
    for (py::ssize_t j = 0; j < std::ssize(columns); ++j) {
      columns[j].missing = column_of(missing, j), columns[j].missing_stride = missing.strides(0);
    }
  }
  return columns;
}

ColumnView HeldMatrix::computed(const py::tuple& term) {
  constexpr int kDeepest = 256;
  Program program;
  program.rounds = term[2].cast<bool>();
  for (const py::handle input : term[0]) {
    require(py::isinstance<py::array>(fields(input, 3)[0]), "an input must be a column");
    program.inputs.push_back(one_column(input));
  }
  int depth = 0;
  for (const auto& [code, argument] : term[1].cast<std::vector<std::pair<int, double>>>()) {
    require(code >= 0 && code <= static_cast<int>(Operation::kPower), "no such operation");
    Step& step = program.steps.emplace_back(Step{static_cast<Operation>(code), 0, argument});
    if (step.operation == Operation::kInput) {
      require(argument >= 0 && argument < program.inputs.size(), "no such input");
      step.input = static_cast<int>(argument);
    }
    require(depth >= operands_of(step.operation), "an operand is missing");
    depth += 1 - operands_of(step.operation);
    program.depth = std::max(program.depth, depth);
  }
  require(depth == 1 && program.depth <= kDeepest && !program.inputs.empty(), "bad arithmetic");
  return {.program = &programs_.emplace_back(std::move(program))};
}

ColumnView HeldMatrix::one_column(const py::handle& numbers) {
  const std::vector<ColumnView> columns = columns_of(numbers);
  if (columns.size() != 1) throw py::value_error("expected one column");
  return columns[0];
}

HeldMatrix::HeldMatrix(const py::handle& matrix, bool refuse_missing) {
  enum Field { kDense, kCells, kKeys, kLocate, kWeights, kCounts };
  const py::tuple parts = fields(matrix, kCounts + 1);
  view_.refuse_missing = refuse_missing;
  std::int64_t width = 1;
  const auto widen = [&](std::int64_t columns) {
    if (columns < 0 || (width += columns) > kMaxWidth) throw py::value_error("too many columns");
  };
  for (const py::handle numbers : parts[kDense]) {
    const std::vector<ColumnView> columns = columns_of(numbers);
    widen(std::ssize(columns));
    view_.dense.insert(view_.dense.end(), columns.begin(), columns.end());
  }
  for (const py::handle cells : parts[kCells]) {
    const py::tuple term = fields(cells, 3);
    CellsView& view = view_.cells.emplace_back();
    view.codes = one_column(py::make_tuple(term[0], py::none(), 0.0));
    if (view.codes.type <= Type::kLongDouble) throw py::type_error("codes must be integers");
    widen(view.size = term[1].cast<int>());
    if (!term[2].is_none()) view.values = one_column(term[2]);
    if (view_.cells.size() > kMaxWidth) throw py::value_error("too many terms");
  }
  if (!parts[kWeights].is_none()) view_.weights = one_column(parts[kWeights]);
  if (!parts[kCounts].is_none()) view_.counts = one_column(parts[kCounts]);
}

std::vector<Monomial> checked_monomials(const Monomials& given, std::size_t width) {
  require(given.empty() || given.size() == width, "expected a monomial for each column");
  std::vector<Monomial> monomials;
  for (const auto& powers : given) {
    Monomial& monomial = monomials.emplace_back();
    require(powers.size() <= 1 << 16, "too many powers");
    for (const auto& [input, degree] : powers) {
      require(input >= 0 && input < 1 << 20 && degree > 0 && degree <= 1 << 14, "bad power");
      monomial.push_back({input, degree});
    }
  }
  return monomials;
}

void check_places(std::vector<int> places, const Moments& moments, bool intercept) {
  std::ranges::sort(places);
  bool suits = places.empty() || std::ssize(places) == moments.width() - 2 + intercept;
  for (int j = 0; j < std::ssize(places); ++j) suits = suits && places[j] == j;
  require(suits, "expected a place for each coefficient");
}

}  // namespace fastreg::bindings
