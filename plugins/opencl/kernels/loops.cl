// Map, Scan, Scatter and Reduce. The scalar program is interpreted, a strip of points at a time:
// the suite has thousands of different programs, and compiling one takes longer than running them
// all. Every work-item runs the same instruction at the same time, so a GPU does not diverge.

typedef __global const struct Loop* Loop;
typedef __global const struct View* View;
typedef __global const struct Write* Write;

// Where a work-item is: the first point of its strip, and the number of points in it.
typedef struct {
  uint point[max_axes];
  int count;
} Cell;

// Sets the axes [first, end) to the cell with this row-major number.
void move_cell(Cell* cell, Loop loop, int first, int end, uint number) {
  for (int axis = end - 1; axis >= first; --axis) {
    const uint rest = axis == first ? 0 : number / loop->cells[axis];
    cell->point[axis] = number - rest * loop->cells[axis];
    number = rest;
    if (axis == loop->strip_axis) {
      cell->point[axis] *= STRIP;
      cell->count = min(STRIP, loop->strip_extent - (int)cell->point[axis]);
    }
  }
}

long first_element(View view, const Cell* cell, int rank) {
  long at = view->offset;
  for (int axis = 0; axis < rank; ++axis) at += cell->point[axis] * view->strides[axis];
  return at;
}

bool strips_are_inner(Loop loop) { return loop->strip_axis >= loop->outer_rank; }

void evaluate(Loop loop, const Cell* cell, __global char* const* sources, Strip* slots) {
  __global const struct Instruction* instruction = (__global const struct Instruction*)(loop + 1);
  const int count = cell->count;
  for (int left = loop->instruction_count; left > 0; --left, ++instruction) {
    const int opcode = instruction->opcode;
    const bool real = holds_reals(instruction->result);
    const View view = &instruction->view;
    Strip* out = slots + instruction->result;
    const Strip* a = slots + instruction->a;
    const Strip* b = slots + instruction->b;
    const Strip* c = slots + instruction->c;
    if (opcode == op_constant) {
      fill_strip(out, real, count, instruction->immediate);
    } else if (opcode == op_load) {
      load_strip(out, sources[instruction->source], view->type,
                 first_element(view, cell, loop->rank), view->strides[loop->strip_axis], count);
    } else if (opcode == op_position) {
      const long stride = view->strides[loop->strip_axis];
      Integers at =
          first_element(view, cell, loop->rank) + WIDE(convert_long)(lane_numbers()) * stride;
      for (int v = 0; v < vectors_in(count); ++v, at += stride * VECTOR) out->integers[v] = at;
    } else if (opcode == op_gather) {
      gather_strip(out, sources[instruction->source], view->type, view->buffer_count, a, count);
    } else if (real) {
      compute_reals(opcode, out, a, b, c, vectors_in(count));
    } else {
      compute_integers(opcode, out, a, b, c, vectors_in(count));
    }
  }
}

// ---- What each kind of loop does with the values of a cell -------------------------------------

void scatter(Loop loop, int count, const Strip* slots, __global char* target) {
  const Write write = loop->writes;
  const bool real = holds_reals(write->slot);
  const int type = real ? type_float32 : type_int64;
  for (int i = 0; i < count; ++i) {
    const ulong at = slots[loop->index_slot].integer[i];
    if (at >= (ulong)write->view.buffer_count) continue;
    const Value value = get_lane(slots + write->slot, real, i);
    store_value(target, type, at,
                fold_values(write->fold, real, load_value(target, type, at), value));
  }
}

// Replaces the values by their running totals. Lanes along the inner axis share one total.
void scan(Loop loop, int count, Strip* values, Strip* totals) {
  const bool real = holds_reals(loop->writes->slot);
  for (int i = 0; i < count; ++i) {
    const int line = strips_are_inner(loop) ? 0 : i;
    const Value total = fold_values(loop->writes->fold, real, get_lane(totals, real, line),
                                    get_lane(values, real, i));
    set_lane(totals, real, line, total);
    set_lane(values, real, i, total);
  }
}

void accumulate(Write write, int count, Strip* values, Strip* totals) {
  const bool real = holds_reals(write->slot);
  pad_strip(values, real, count, fold_identity(write->fold, real));
  fold_vectors(write->fold, real, totals, values, 0, vectors_in(count));
}

void consume(Loop loop, const Cell* cell, Strip* slots, Strip* totals,
             __global char* const* targets) {
  for (int w = 0; w < loop->write_count; ++w) {
    const Write write = loop->writes + w;
    Strip* values = slots + write->slot;
    if (loop->kind == loop_reduce) {
      accumulate(write, cell->count, values, totals + w);
    } else if (loop->kind == loop_scatter) {
      scatter(loop, cell->count, slots, targets[w]);
    } else {
      if (loop->kind == loop_scan) scan(loop, cell->count, values, totals);
      store_strip(values, targets[w], write->view.type,
                  first_element(&write->view, cell, loop->rank),
                  write->view.strides[loop->strip_axis], cell->count);
    }
  }
}

// Folds the totals of each team into those of its first item, as a tree. All items must call it.
void fold_team(Write write, uint team, Strip* totals, __local Strip* shared) {
  const uint item = get_local_id(0);
  for (uint distance = team / 2; distance > 0; distance /= 2) {
    shared[item] = *totals;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item % team < distance) {
      const Strip other = shared[item + distance];
      fold_vectors(write->fold, holds_reals(write->slot), totals, &other, 0, STRIP / VECTOR);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

void store_totals(Loop loop, Write write, const Cell* cell, uint part, Strip* totals,
                  __global char* target) {
  if (strips_are_inner(loop)) {
    fold_across(write->fold, holds_reals(write->slot), totals, min(STRIP, loop->strip_extent));
  }
  const long at = first_element(&write->view, cell, loop->outer_rank) + part * loop->part_stride;
  store_strip(totals, target, write->view.type, at, write->view.strides[loop->strip_axis],
              strips_are_inner(loop) ? 1 : cell->count);
}

// One kernel serves the four kinds, so that the interpreter is compiled once. A team of work-items
// takes one part of the inner cells of one outer cell; only a reduction has teams or parts.
KERNEL run_loop(OPERAND(parameters), OPERAND(r0), OPERAND(r1), OPERAND(r2), OPERAND(r3),
                OPERAND(r4), OPERAND(r5), OPERAND(r6), OPERAND(r7), OPERAND(w0), OPERAND(w1),
                OPERAND(w2), OPERAND(w3)) {
  const Loop loop = ELEMENTS(struct Loop, parameters);
  __global char* const sources[max_reads] = {
      ELEMENTS(char, r0), ELEMENTS(char, r1), ELEMENTS(char, r2), ELEMENTS(char, r3),
      ELEMENTS(char, r4), ELEMENTS(char, r5), ELEMENTS(char, r6), ELEMENTS(char, r7)};
  __global char* const targets[max_writes] = {ELEMENTS(char, w0), ELEMENTS(char, w1),
                                              ELEMENTS(char, w2), ELEMENTS(char, w3)};
  Strip slots[2 * slots_per_lane];
  Strip totals[max_writes];
  Cell cell;

  const uint member = get_local_id(0) % loop->team;
  const uint part = group_number() % loop->parts;
  const uint outer =
      group_number() / loop->parts * (GROUP / loop->team) + (uint)get_local_id(0) / loop->team;
  const bool active = outer < loop->outer_cells;
  const uint share = divide_up(loop->inner_cells, loop->parts);
  const uint end = active ? min(loop->inner_cells, (part + 1) * share) : 0;

  for (int w = 0; w < loop->write_count && loop->kind != loop_map; ++w) {
    const bool real = holds_reals(loop->writes[w].slot);
    fill_strip(totals + w, real, STRIP, fold_identity(loop->writes[w].fold, real));
  }
  move_cell(&cell, loop, 0, loop->outer_rank, active ? outer : 0);
  for (uint inner = part * share + member; inner < end; inner += loop->team) {
    move_cell(&cell, loop, loop->outer_rank, loop->rank, inner);
    evaluate(loop, &cell, sources, slots);
    consume(loop, &cell, slots, totals, targets);
  }

  const int reductions = loop->kind == loop_reduce ? loop->write_count : 0;
#if GROUP > 1
  __local Strip shared[GROUP];
  for (int w = 0; w < reductions; ++w) fold_team(loop->writes + w, loop->team, totals + w, shared);
#endif
  for (int w = 0; w < reductions && active && member == 0; ++w) {
    store_totals(loop, loop->writes + w, &cell, part, totals + w, targets[w]);
  }
}
