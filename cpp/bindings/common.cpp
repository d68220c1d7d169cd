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

ColumnView only(const std::vector<ColumnView>& columns) {
  require(columns.size() == 1, "expected one column");
  return columns[0];
}

// The fields of Python's Matrix, Cells, Numbers and Computed. A small fit would feel making each
// name anew.
struct Names {
  py::str rows{"rows"}, predictors{"predictors"}, responses{"responses"}, cells{"cells"},
      weights{"weights"}, counts{"counts"}, codes{"codes"}, size{"size"}, values{"values"},
      missing{"missing"}, ticks_per_day{"ticks_per_day"}, inputs{"inputs"}, program{"program"},
      rounds{"rounds"};

  Names() {
    for (py::str* name : {&rows, &predictors, &responses, &cells, &weights, &counts, &codes, &size,
                          &values, &missing, &ticks_per_day, &inputs, &program, &rounds}) {
      *name = py::module_::import("sys").attr("intern")(*name);
    }
  }
};

const Names& names() {
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<Names> store;
  return store.call_once_and_store_result([] { return Names(); }).get_stored();
}

}  // namespace

HeldMatrix::HeldMatrix(const py::handle& numbers) {
  view_.rows = py::len(numbers.attr(names().values));
  view_.dense = columns_of(numbers);
}

py::array HeldMatrix::hold(const py::handle& object) {
  if (!py::isinstance<py::array>(object)) throw py::type_error("expected a NumPy array");
  const py::array& array = held_.emplace_back(py::reinterpret_borrow<py::array>(object));
  if (array.ndim() < 1 || array.ndim() > 2) throw py::value_error("expected 1 or 2 dimensions");
  if (array.shape(0) != view_.rows) throw py::value_error("the columns differ in length");
  return array;
}

std::vector<ColumnView> HeldMatrix::columns_of(const py::handle& term) {
  if (py::hasattr(term, names().program)) return {computed(term)};
  return views_of(term.attr(names().values), term.attr(names().missing),
                  term.attr(names().ticks_per_day).cast<double>());
}

std::vector<ColumnView> HeldMatrix::views_of(const py::object& array, const py::object& mask,
                                             double ticks_per_day) {
  const py::array values = hold(array);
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
  like.ticks_per_day = ticks_per_day;
  require(ticks_per_day == 0 || (ticks_per_day > 1e-15 && ticks_per_day < 1e30), "bad unit");
  std::vector<ColumnView> columns(width_of(values), like);
  for (py::ssize_t j = 0; j < std::ssize(columns); ++j) columns[j].data = column_of(values, j);

  if (!mask.is_none()) {
    const py::array missing = hold(mask);
    if (missing.dtype().kind() != 'b' || width_of(missing) != width_of(values)) {
      throw py::value_error("a mask must be of bools, in the shape of the values");
    }
    for (py::ssize_t j = 0; j < std::ssize(columns); ++j) {
      columns[j].missing = column_of(missing, j), columns[j].missing_stride = missing.strides(0);
    }
  }
  return columns;
}

ColumnView HeldMatrix::computed(const py::handle& term) {
  constexpr int kDeepest = 256;
  Program program;
  program.rounds = term.attr(names().rounds).cast<bool>();
  for (const py::handle input : term.attr(names().inputs)) {
    require(!py::hasattr(input, names().program), "an input must be a column");
    program.inputs.push_back(only(columns_of(input)));
  }
  int depth = 0;
  for (const auto& [code, argument] :
       term.attr(names().program).cast<std::vector<std::pair<int, double>>>()) {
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

HeldMatrix::HeldMatrix(const py::handle& matrix, bool refuse_missing) {
  view_.refuse_missing = refuse_missing;
  view_.rows = matrix.attr(names().rows).cast<std::int64_t>();
  require(view_.rows >= 0, "expected a number of rows");
  std::int64_t width = 1;
  const auto widen = [&](std::int64_t columns) {
    if (columns < 0 || (width += columns) > kMaxWidth) throw py::value_error("too many columns");
  };
  const auto add_dense = [&](const py::str& role) {
    const std::size_t before = view_.dense.size();
    for (const py::handle term : matrix.attr(role)) {
      const std::vector<ColumnView> columns = columns_of(term);
      widen(std::ssize(columns));
      view_.dense.insert(view_.dense.end(), columns.begin(), columns.end());
    }
    return static_cast<int>(view_.dense.size() - before);
  };
  const auto optional = [&](const py::object& term) -> std::optional<ColumnView> {
    if (term.is_none()) return std::nullopt;
    return only(columns_of(term));
  };
  add_dense(names().predictors);
  view_.responses = add_dense(names().responses);
  for (const py::handle term : matrix.attr(names().cells)) {
    CellsView& view = view_.cells.emplace_back();
    view.codes = only(views_of(term.attr(names().codes), py::none(), 0));
    if (view.codes.type <= Type::kLongDouble) throw py::type_error("codes must be integers");
    widen(view.size = term.attr(names().size).cast<int>());
    view.values = optional(term.attr(names().values));
    if (view_.cells.size() > kMaxWidth) throw py::value_error("too many terms");
  }
  view_.weights = optional(matrix.attr(names().weights));
  view_.counts = optional(matrix.attr(names().counts));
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
