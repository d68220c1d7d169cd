// The results of many fits, a row for each.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "many/meat.hpp"

namespace fastreg {

// The Python layer names these in the same order, before any of its own.
enum class Status : std::uint8_t {
  kOk,
  kWindowNotFull,
  kTooFewRows,
  kRedundant,
  kNoResidualDf,
  kConstantResponse,
  kExact,
  kAbsentLevels,
  kNeedsCentring,
  kMissingKey,
};

// How each state becomes a fit.
struct Arrangement {
  // A state's solution, with these columns and places less the levels that its rows lack.
  struct Part {
    Solution solution;
    std::vector<int> columns, places;
  };
  Part solve(const Moments& moments, Team& team) const;

  bool intercept;
  // Of the state: the constant, the predictors in the order of solving, then the response.
  std::vector<int> columns;
  std::vector<int> places;          // of each coefficient in a row of the table
  std::vector<bool> is_level;       // by column of the state: whether it has a factor or a boolean
  std::vector<Monomial> monomials;  // as Moments has them
};

// A fit's single numbers lie together, since windows by group are written in scattered rows.
struct FitSummary {
  static std::uint64_t packed(Status status, std::int64_t dropped) {
    return static_cast<std::uint64_t>(dropped) << 8 | static_cast<std::uint8_t>(status);
  }

  double r_squared, residual_sd, df_residual;
  double correction;  // what rounding the coefficients takes from a prediction near the rows
  std::int64_t observations;
  std::uint64_t status_and_dropped;
};

struct FitArrays {
  std::int64_t fits = 0;
  int coefficients = 0;
  double *params, *errors;
  FitSummary* summaries;
};

// How a redundant column follows from the others. Both vectors go by place in the table.
struct Relation {
  int column, place;
  double tolerance;                  // how far from 0 the combination is in the fit's rows
  std::vector<double> coefficients;  // of the combination, in the user's units
  std::vector<double> shares;        // each term's length over the column's own
};

// What predictions need of a few fits is kept as records of doubles: these items, then a value for
// each coefficient. A relation has its redundant column's place; one of zeros needs no record.
enum Note { kNoteRow, kNotePlace, kNoteTolerance, kNoteValues };
// In place of a place: the estimates before some were blanked, and what rounding took from them.
constexpr int kUnblanked = -1, kRests = -2;

// Whether rounded slopes would cost predictions their twelfth digit, as with the square of a
// timestamp. Given the squared lengths of the terms, added up, and of the response.
inline bool terms_cancel(double terms, double response) { return terms > 0x1p24 * response; }

// Threads may fill different rows at once.
class FitTable {
 public:
  FitTable(const FitArrays& arrays, Arrangement arrangement);

  const FitArrays& arrays() const { return arrays_; }
  bool intercept() const { return arrangement_.intercept; }
  const Arrangement& arrangement() const { return arrangement_; }
  const std::vector<double>& notes() const { return notes_; }

  // The sums of all the fits' rows, which are asked for only if a fit has a redundant level.
  void set_whole(std::function<Moments()> whole) { whole_ = std::move(whole); }

  // Through the one solver, which takes every case.
  void fit(std::int64_t row, const Moments& moments, Team& team, const Meat* meat = nullptr);
  void leave_blank(std::int64_t row, std::int64_t observations, std::int64_t dropped,
                   Status status);
  void copy_row(std::int64_t from, std::int64_t to);

  void add_note(std::int64_t row, int place, double tolerance, const double* values);
  // For a row that has its estimates. Returns whether absent levels fail to account for them all.
  bool note_relations(std::int64_t row, std::span<const Relation> relations, bool lacks_levels,
                      Team& team);

  // Fills every row, each from its own state and from its meat if there is one.
  void fit_all(std::span<const Moments> states, const std::function<Meat(std::int64_t)>& meat_of,
               Team& team);

 private:
  bool is_kept_overall(int column, Team& team);

  FitArrays arrays_;
  Arrangement arrangement_;
  std::function<Moments()> whole_;
  std::mutex mutex_;
  std::atomic<bool> knows_overall_ = false;
  std::vector<bool> kept_overall_;  // by column of the state
  std::vector<double> notes_;
};

}  // namespace fastreg
