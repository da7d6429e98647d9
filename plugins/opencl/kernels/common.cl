// What every program starts with. The host defines:
//   SIDE    the side of a square work-group, which every kernel sees as GROUP items in a line
//   VECTOR  the lanes of the vector types
//   STRIP   the points that one work-item of a loop evaluates at once: a multiple of VECTOR

#define GROUP (SIDE * SIDE)
#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// Every operand arrives as a buffer and a byte offset, since sub-buffers have alignment rules.
#define OPERAND(name) __global char *name##_buffer, ulong name##_offset
#define ELEMENTS(type, name) ((__global type*)(name##_buffer + name##_offset))

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define WIDE(name) JOIN(name, VECTOR)

typedef WIDE(float) Reals;
typedef WIDE(long) Integers;
typedef WIDE(int) Ints;

// Work-groups are numbered in a line and launched as a rectangle, so some may be past the end.
uint group_number(void) { return get_group_id(1) * get_num_groups(0) + get_group_id(0); }
ulong item_number(void) { return (ulong)group_number() * GROUP + get_local_id(0); }

uint divide_up(uint count, uint size) { return (count + size - 1) / size; }

Ints lane_numbers(void) {
  int lanes[VECTOR];
  for (int i = 0; i < VECTOR; ++i) lanes[i] = i;
  return WIDE(vload)(0, lanes);
}
