#include "core/cases/covering.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

namespace opconform {
namespace {

constexpr size_t undecided = std::numeric_limits<size_t>::max();

/// Some of the variables, and which tuples of their values no row has held yet.
struct Group {
  /// `undecided` unless the row has a value for each member.
  size_t tuple_in(const Choices& row, const std::vector<size_t>& sizes) const {
    size_t tuple = 0;
    for (const size_t member : members) {
      if (row[member] == undecided) return undecided;
      tuple = tuple * sizes[member] + row[member];
    }
    return tuple;
  }

  std::vector<size_t> members;
  std::vector<bool> missing;
};

std::vector<Group> all_groups(const std::vector<size_t>& sizes, size_t strength) {
  std::vector<Group> groups;
  std::vector<char> is_member(sizes.size());
  std::fill_n(is_member.begin(), strength, 1);
  do {
    Group& group = groups.emplace_back();
    size_t tuples = 1;
    for (size_t variable = 0; variable < sizes.size(); ++variable) {
      if (is_member[variable] == 0) continue;
      group.members.push_back(variable);
      tuples *= sizes[variable];
    }
    group.missing.assign(tuples, true);
  } while (std::prev_permutation(is_member.begin(), is_member.end()));
  // The largest group needs a row for each of its tuples, and the others mostly fit into those.
  std::ranges::stable_sort(groups, std::greater(), [](const Group& g) { return g.missing.size(); });
  return groups;
}

class GreedyCover {
 public:
  GreedyCover(const std::vector<size_t>& sizes, size_t strength)
      : sizes_(sizes), groups_(all_groups(sizes, strength)) {}

  std::vector<Choices> rows() && {
    for (const Group& group : groups_) {
      for (size_t tuple = 0; tuple < group.missing.size(); ++tuple) {
        if (group.missing[tuple]) add_row(group, tuple);
      }
    }
    std::sort(rows_.begin(), rows_.end());
    return std::move(rows_);
  }

 private:
  void add_row(const Group& start, size_t tuple) {
    Choices row(sizes_.size(), undecided);
    for (const size_t member : std::views::reverse(start.members)) {
      row[member] = tuple % sizes_[member];
      tuple /= sizes_[member];
    }
    for (size_t variable = 0; variable < row.size(); ++variable) {
      if (row[variable] == undecided) decide(row, variable);
    }
    for (Group& group : groups_) group.missing[group.tuple_in(row, sizes_)] = false;
    rows_.push_back(std::move(row));
  }

  // The search starts at another value in each row, so that ties do not all go to the first.
  void decide(Choices& row, size_t variable) const {
    size_t best = undecided;
    ptrdiff_t best_gain = -1;
    for (size_t k = 0; k < sizes_[variable]; ++k) {
      row[variable] = (k + rows_.size() + rows_.size() / (variable + 2)) % sizes_[variable];
      const ptrdiff_t gain = std::ranges::count_if(groups_, [&](const Group& group) {
        const size_t tuple = group.tuple_in(row, sizes_);
        return tuple != undecided && group.missing[tuple];
      });
      if (gain <= best_gain) continue;
      best = row[variable];
      best_gain = gain;
    }
    row[variable] = best;
  }

  const std::vector<size_t>& sizes_;
  std::vector<Group> groups_;
  std::vector<Choices> rows_;
};

}  // namespace

double tuple_count(const std::vector<size_t>& sizes, size_t strength) {
  std::vector<double> by_length(strength + 1);
  by_length[0] = 1;
  for (const size_t size : sizes) {
    for (size_t length = strength; length > 0; --length) {
      by_length[length] += by_length[length - 1] * static_cast<double>(size);
    }
  }
  return by_length[strength];
}

std::vector<Choices> covering_array(const std::vector<size_t>& sizes, size_t strength) {
  return GreedyCover(sizes, strength).rows();
}

}  // namespace opconform
