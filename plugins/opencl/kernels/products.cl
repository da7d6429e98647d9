// What the matrix products and convolutions share, and the two kernels for shapes that would leave
// a tile nearly empty. Buffers hold floats; with HALF, terms are multiplied and summed as halves.

#ifdef HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define TERM half
#else
#define TERM float
#endif

typedef TERM Term;
typedef WIDE(TERM) Terms;
#define TO_TERMS WIDE(JOIN(convert_, TERM))

typedef __global const struct Product* Product;

// The first elements of the matrices of one product in the batch.
typedef struct {
  __global const float* a;
  __global const float* b;
  __global const float* bias;
  __global float* out;
} Operands;

#define PRODUCT_KERNEL(name) \
  KERNEL name(OPERAND(parameters), OPERAND(a), OPERAND(b), OPERAND(bias), OPERAND(out))
#define OPERANDS_OF(product, number)                                                            \
  find_operands(product, number, ELEMENTS(float, a), ELEMENTS(float, b), ELEMENTS(float, bias), \
                ELEMENTS(float, out))

Operands find_operands(Product p, uint number, __global const float* a, __global const float* b,
                       __global const float* bias, __global float* out) {
  Operands operands = {a + p->a.offset, b + p->b.offset, bias + p->bias.offset,
                       out + p->out.offset};
  for (int axis = p->batch_rank - 1; axis >= 0; --axis) {
    const uint index = number % p->batch[axis];
    number /= p->batch[axis];
    operands.a += index * p->a.batch_strides[axis];
    operands.b += index * p->b.batch_strides[axis];
    operands.bias += index * p->bias.batch_strides[axis];
    operands.out += index * p->out.batch_strides[axis];
  }
  return operands;
}

long element_of(__global const struct Matrix* matrix, int row, int column) {
  return row * matrix->row_stride + column * matrix->column_stride;
}

void store_sum(Product p, const Operands* operands, int row, int column, float sum) {
  float result = p->alpha * sum;
  if (p->has_bias) result += p->beta * operands->bias[element_of(&p->bias, row, column)];
  operands->out[element_of(&p->out, row, column)] = result;
}

// Stores the sums of VECTOR neighbouring columns, or of as many as the matrix has.
void store_sums(Product p, const Operands* operands, int row, int column, Terms terms) {
  const Reals sums = WIDE(convert_float)(terms);
  if (column + VECTOR <= p->n && p->out.column_stride == 1 && p->bias.column_stride <= 1) {
    Reals results = p->alpha * sums;
    if (p->has_bias) {
      __global const float* bias = operands->bias + element_of(&p->bias, row, column);
      results += p->beta * (p->bias.column_stride == 0 ? (Reals)*bias : WIDE(vload)(0, bias));
    }
    WIDE(vstore)(results, 0, operands->out + element_of(&p->out, row, column));
    return;
  }
  float lanes[VECTOR];
  WIDE(vstore)(sums, 0, lanes);
  for (int i = 0; i < min(VECTOR, p->n - column); ++i) {
    store_sum(p, operands, row, column + i, lanes[i]);
  }
}

// The block of the result that a work-group computes. One past the end has no rows.
typedef struct {
  uint batch;
  int row;
  int rows;
  int column;
} Block;

Block find_block(Product p) {
  const uint across = divide_up(p->n, p->block_columns);
  const uint down = divide_up(p->m, p->block_rows);
  const uint batch = group_number() / across / down;
  const int row = group_number() / across % down * p->block_rows;
  const Block block = {min(batch, p->batch_count - 1), row,
                       batch < p->batch_count ? min(p->block_rows, p->m - row) : 0,
                       group_number() % across * p->block_columns};
  return block;
}

// ---- Convolution windows -----------------------------------------------------------------------

// The input coordinates of the first tap, for VECTOR neighbouring output positions.
typedef struct {
  Ints along[3];
} Corners;

// Where one tap of those positions is in an input plane.
typedef struct {
  Ints inside;   // False in the padding.
  Ints offsets;  // 0 in the padding.
  int run;       // The start of a vector in the plane that holds them all in order, or -1.
} Tap;

// Positions past the end repeat the last one.
Corners find_corners(Product p, int first_position) {
  Corners corners;
  Ints position = min(first_position + lane_numbers(), (Ints)(p->n - 1));
  for (int axis = 2; axis >= 0; --axis) {
    const struct WindowAxis window = p->axes[axis];
    Ints rest = 0;
    if (any(position >= window.output)) rest = position / window.output;
    corners.along[axis] = (position - rest * window.output) * window.stride - window.pad;
    position = rest;
  }
  return corners;
}

Tap find_tap(Product p, const Corners* corners, uint number) {
  Ints inside = -1;
  WIDE(uint) offsets = 0;  // Unsigned, because it may wrap in the padding.
  uint stride = 1;
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    const struct WindowAxis window = p->axes[axis];
    const uint rest = number < (uint)window.kernel_size ? 0 : number / window.kernel_size;
    const Ints at =
        corners->along[axis] + (int)(number - rest * window.kernel_size) * window.dilation;
    inside &= at >= 0 && at < window.input;
    offsets += WIDE(as_uint)(at) * stride;
    stride *= window.input;
    number = rest;
  }
  const uint first = offsets.s0;
  const Ints strays = inside && offsets != first + WIDE(as_uint)(lane_numbers());
  const bool is_run = (long)first + VECTOR <= p->b.row_stride && !any(strays);
  const Tap tap = {inside, WIDE(as_int)(offsets) & inside, is_run ? (int)first : -1};
  return tap;
}

Reals gather_reals(__global const float* from, Ints offsets) {
  int at[VECTOR];
  float lanes[VECTOR];
  WIDE(vstore)(offsets, 0, at);
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) lanes[i] = from[at[i]];
  return WIDE(vload)(0, lanes);
}

Terms read_tap(__global const float* plane, const Tap* tap) {
  const Reals values =
      tap->run >= 0 ? WIDE(vload)(0, plane + tap->run) : gather_reals(plane, tap->offsets);
  return TO_TERMS(tap->inside ? values : (Reals)0);
}

// ---- Kernels without tiles ---------------------------------------------------------------------

// For depthwise convolution, and other groups with few filters. A work-item computes VECTOR
// positions of direct_planes output planes, which share the work of finding each tap. The batch
// axes are the image and the group.
PRODUCT_KERNEL(convolve_directly) {
  const Product p = ELEMENTS(struct Product, parameters);
  const uint across = divide_up(p->n, VECTOR);
  const uint planes = p->batch_count * p->m;
  const ulong first_plane = item_number() / across * direct_planes;
  if (first_plane >= planes) return;
  const int count = min((uint)direct_planes, planes - (uint)first_plane);
  const int column = item_number() % across * VECTOR;

  Operands operands[direct_planes];
  int rows[direct_planes];
  Terms sums[direct_planes];
  for (int i = 0; i < count; ++i) {
    operands[i] = OPERANDS_OF(p, ((uint)first_plane + i) / p->m);
    rows[i] = ((uint)first_plane + i) % p->m;
    operands[i].a += rows[i] * p->a.row_stride;
    sums[i] = 0;
  }
  const Corners corners = find_corners(p, column);
  for (int t = 0; t < p->taps; ++t) {
    const Tap tap = find_tap(p, &corners, t);
    long plane = 0;
    for (int k = t; k < p->k; k += p->taps, plane += p->b.row_stride) {
      for (int i = 0; i < count; ++i) {
        sums[i] += (Term)operands[i].a[k] * read_tap(operands[i].b + plane, &tap);
      }
    }
  }
  for (int i = 0; i < count; ++i) store_sums(p, operands + i, rows[i], column, sums[i]);
}

// This work-item's share of a dot product.
Term partial_dot(Product p, __global const float* a, __global const float* b) {
  const int item = get_local_id(0);
  const long a_stride = p->a.column_stride;
  const long b_stride = p->b.row_stride;
  const int vectors = a_stride == 1 && b_stride == 1 ? p->k / VECTOR : 0;
  Terms sums = 0;
  for (int v = item; v < vectors; v += GROUP) {
    sums += TO_TERMS(WIDE(vload)(v, a)) * TO_TERMS(WIDE(vload)(v, b));
  }
  const union {
    Terms all;
    Term each[VECTOR];
  } lanes = {sums};
  Term sum = 0;
  for (int i = 0; i < VECTOR; ++i) sum += lanes.each[i];
  for (int k = vectors * VECTOR + item; k < p->k; k += GROUP) {
    sum += (Term)a[k * a_stride] * (Term)b[k * b_stride];
  }
  return sum;
}

// For long sums with few results. A work-group computes a block of one element.
PRODUCT_KERNEL(multiply_by_dots) {
  __local Term sums[GROUP];
  const Product p = ELEMENTS(struct Product, parameters);
  const Block block = find_block(p);
  const Operands operands = OPERANDS_OF(p, block.batch);
  const int item = get_local_id(0);
  sums[item] = partial_dot(p, operands.a + element_of(&p->a, block.row, 0),
                           operands.b + element_of(&p->b, 0, block.column));
  for (int distance = GROUP / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < distance) sums[item] += sums[item + distance];
  }
  if (item == 0 && block.rows > 0) store_sum(p, &operands, block.row, block.column, sums[0]);
}
