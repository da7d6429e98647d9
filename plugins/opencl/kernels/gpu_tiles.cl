// The tiled product for GPUs. A work-group stages TILE_DEPTH terms of TILE rows of a and of TILE
// columns of b in local memory, and each work-item keeps a square of the result in registers.

#define TILE (SIDE * item_side)
#define TILE_DEPTH 16
#define ITEM_VECTORS (item_side / VECTOR)

// One term of every row or column. The spare vector spreads a transposing store over the banks.
typedef union {
  Terms vector[TILE / VECTOR + 1];
  Term scalar[TILE + VECTOR];
} TileLine;

// Stages `count` rows or columns of `depth` terms, and zero elsewhere. Neighbouring work-items
// read along whichever axis is closer in memory.
void stage_matrix(__global const float* from, int count, long stride, int depth, long depth_stride,
                  __local TileLine* tile) {
  const bool along_depth = depth_stride < stride;
  for (uint e = get_local_id(0); e < TILE * TILE_DEPTH; e += GROUP) {
    const int i = along_depth ? e / TILE_DEPTH : e % TILE;
    const int k = along_depth ? e % TILE_DEPTH : e / TILE;
    tile[k].scalar[i] = i < count && k < depth ? from[i * stride + k * depth_stride] : 0;
  }
}

// A work-item always stages the same positions, so it finds their corners once.
int staged_vector(void) { return get_local_id(0) % (TILE / VECTOR); }

void stage_windows(Product p, __global const float* image, int first_k, const Corners* corners,
                   __local TileLine* tile) {
  for (int k = get_local_id(0) / (TILE / VECTOR); k < TILE_DEPTH; k += GROUP / (TILE / VECTOR)) {
    Terms terms = 0;
    if (first_k + k < p->k) {
      const Tap tap = find_tap(p, corners, (first_k + k) % p->taps);
      terms = read_tap(image + (first_k + k) / p->taps * p->b.row_stride, &tap);
    }
    tile[k].vector[staged_vector()] = terms;
  }
}

// A work-item's columns are SIDE vectors apart, so neighbours read and write neighbouring memory.
PRODUCT_KERNEL(multiply_by_tiles) {
  __local TileLine a_tile[TILE_DEPTH];
  __local TileLine b_tile[TILE_DEPTH];
  const Product p = ELEMENTS(struct Product, parameters);
  const Block block = find_block(p);
  const Operands operands = OPERANDS_OF(p, block.batch);
  const int first_row = get_local_id(0) / SIDE * item_side;
  const int first_vector = get_local_id(0) % SIDE;

  Corners corners;
  if (p->taps != 0) corners = find_corners(p, block.column + staged_vector() * VECTOR);
  Terms sums[item_side][ITEM_VECTORS];
  for (int i = 0; i < item_side; ++i) {
    for (int v = 0; v < ITEM_VECTORS; ++v) sums[i][v] = 0;
  }
  for (int k = 0; k < p->k; k += TILE_DEPTH) {
    stage_matrix(operands.a + element_of(&p->a, block.row, k), block.rows, p->a.row_stride,
                 p->k - k, p->a.column_stride, a_tile);
    if (p->taps != 0) {
      stage_windows(p, operands.b, k, &corners, b_tile);
    } else {
      stage_matrix(operands.b + element_of(&p->b, k, block.column), p->n - block.column,
                   p->b.column_stride, p->k - k, p->b.row_stride, b_tile);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int t = 0; t < TILE_DEPTH; ++t) {
#pragma unroll
      for (int i = 0; i < item_side; ++i) {
        for (int v = 0; v < ITEM_VECTORS; ++v) {
          sums[i][v] += a_tile[t].scalar[first_row + i] * b_tile[t].vector[first_vector + v * SIDE];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#pragma unroll
  for (int i = 0; i < item_side; ++i) {
    for (int v = 0; v < ITEM_VECTORS && first_row + i < block.rows; ++v) {
      store_sums(p, &operands, block.row + first_row + i,
                 block.column + (first_vector + v * SIDE) * VECTOR, sums[i][v]);
    }
  }
}
