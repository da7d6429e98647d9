// The tiled product for CPUs. A work-group is one work-item, that is, one core. It packs a panel of
// b into local memory, which stays in the first-level cache, and runs a register tile down the rows
// of a, which it reads in place.

#define PANEL_VECTORS (panel_columns / VECTOR)

typedef struct {
  Terms part[PANEL_VECTORS];
} PanelRow;

// Columns past the end repeat the last one.
void pack_matrix(Product p, __global const float* b, int first_k, int depth, int column,
                 __local PanelRow* panel) {
  const long row_stride = p->b.row_stride;
  const long column_stride = p->b.column_stride;
  const int last = min((int)panel_columns, p->n - column) - 1;
  b += element_of(&p->b, first_k, column);
  if (column_stride == 1 && last == panel_columns - 1) {
    for (int k = 0; k < depth; ++k, b += row_stride) {
      for (int v = 0; v < PANEL_VECTORS; ++v) panel[k].part[v] = TO_TERMS(WIDE(vload)(v, b));
    }
    return;
  }
  for (int v = 0; v < PANEL_VECTORS; ++v) {
    for (int k = 0; k < depth; ++k) {
      float lanes[VECTOR];
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        lanes[i] = b[k * row_stride + min(v * VECTOR + i, last) * column_stride];
      }
      panel[k].part[v] = TO_TERMS(WIDE(vload)(0, lanes));
    }
  }
}

// Every `taps`th row of the panel is the same tap of the next channel, so each is found once.
void pack_windows(Product p, __global const float* image, int first_k, int depth,
                  const Corners* corners, __local PanelRow* panel) {
  const int taps = p->taps;
  const long plane_size = p->b.row_stride;
  for (int first = 0; first < min(taps, depth); ++first) {
    for (int v = 0; v < PANEL_VECTORS; ++v) {
      const Tap tap = find_tap(p, corners + v, (first_k + first) % taps);
      __global const float* plane = image + (first_k + first) / taps * plane_size;
      for (int k = first; k < depth; k += taps, plane += plane_size) {
        panel[k].part[v] = read_tap(plane, &tap);
      }
    }
  }
}

// Adds `rows` rows of a, times the panel, to `sums`. The tile's other rows repeat the last one.
void multiply_tile(Product p, __global const float* a, int rows, int depth,
                   __local const PanelRow* panel, __local PanelRow* sums) {
  const long stride = p->a.column_stride;
  __global const float* row[tile_rows];
  Terms tile[tile_rows][PANEL_VECTORS];
#pragma unroll
  for (int i = 0; i < tile_rows; ++i) {
    row[i] = a + min(i, rows - 1) * p->a.row_stride;
    for (int v = 0; v < PANEL_VECTORS; ++v) tile[i][v] = sums[i].part[v];
  }
#pragma unroll 4
  for (long k = 0, at = 0; k < depth; ++k, at += stride) {
#pragma unroll
    for (int i = 0; i < tile_rows; ++i) {
      const Term factor = row[i][at];
      for (int v = 0; v < PANEL_VECTORS; ++v) tile[i][v] += factor * panel[k].part[v];
    }
  }
#pragma unroll
  for (int i = 0; i < tile_rows; ++i) {
    for (int v = 0; v < PANEL_VECTORS; ++v) sums[i].part[v] = tile[i][v];
  }
}

// A short block is several panels wide, so that it uses more of each page of b that it touches.
// That of a convolution is one panel wide.
PRODUCT_KERNEL(multiply_by_tiles) {
  __local PanelRow panel[panel_depth];
  __local PanelRow sums[max_block_rows];  // block_rows for each panel.
  const Product p = ELEMENTS(struct Product, parameters);
  const Block block = find_block(p);
  if (block.rows == 0) return;
  const Operands operands = OPERANDS_OF(p, block.batch);
  const int panels = divide_up(min(p->block_columns, p->n - block.column), panel_columns);

  Corners corners[PANEL_VECTORS];
  for (int v = 0; v < PANEL_VECTORS; ++v) {
    if (p->taps != 0) corners[v] = find_corners(p, block.column + v * VECTOR);
    for (int i = 0; i < panels * p->block_rows; ++i) sums[i].part[v] = 0;
  }
  for (int k = 0; k < p->k; k += panel_depth) {
    const int depth = min((int)panel_depth, p->k - k);
    for (int j = 0; j < panels; ++j) {
      if (p->taps != 0) {
        pack_windows(p, operands.b, k, depth, corners, panel);
      } else {
        pack_matrix(p, operands.b, k, depth, block.column + j * panel_columns, panel);
      }
      for (int i = 0; i < block.rows; i += tile_rows) {
        multiply_tile(p, operands.a + element_of(&p->a, block.row + i, k), block.rows - i, depth,
                      panel, sums + j * p->block_rows + i);
      }
    }
  }
  for (int i = 0; i < block.rows; ++i) {
    for (int v = 0; v < panels * PANEL_VECTORS; ++v) {
      store_sums(p, &operands, block.row + i, block.column + v * VECTOR,
                 sums[v / PANEL_VECTORS * p->block_rows + i].part[v % PANEL_VECTORS]);
    }
  }
}
