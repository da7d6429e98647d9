// One pass of a merge sort of column numbers. Each work-item finds the place of one element in the
// merged run by a binary search of the other run. Only the first `keep` of any run are kept.
KERNEL merge_runs(OPERAND(parameters), OPERAND(keys), OPERAND(from), OPERAND(to)) {
  const struct Merge merge = *ELEMENTS(struct Merge, parameters);
  const long row = item_number() / merge.length;
  const long place = item_number() % merge.length;
  const long rank = place % merge.run;
  if (row >= merge.rows || rank >= merge.keep) return;

  // Runs of one element are in order as they stand, and have not been written anywhere.
  const bool first_pass = merge.run == 1;
  __global const long* keys = ELEMENTS(long, keys) + row * merge.length;
  __global const long* from = ELEMENTS(long, from);
  const long column = first_pass ? place : from[row * merge.length + place];
  const long key = keys[column];

  const long own_start = place - rank;
  const long other_start = own_start ^ merge.run;
  long low = 0;
  long high = clamp(merge.length - other_start, 0L, min(merge.run, merge.keep));
  while (low < high) {
    const long middle = (low + high) / 2;
    const long at = other_start + middle;
    const long other = first_pass ? at : from[row * merge.length + at];
    if (keys[other] < key || (keys[other] == key && other < column)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }

  if (rank + low >= merge.keep) return;
  const long row_size = 2 * merge.run >= merge.length ? merge.keep : merge.length;
  ELEMENTS(long, to)[row * row_size + min(own_start, other_start) + rank + low] = column;
}
