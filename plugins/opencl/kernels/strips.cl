// Strips of values, and their way from and to buffers of any type.

// One register of the interpreter. Only its first lanes may be in use; the rest of their last
// vector is computed on too, and never stored.
typedef union {
  Reals reals[STRIP / VECTOR];
  Integers integers[STRIP / VECTOR];
  float real[STRIP];
  long integer[STRIP];
} Strip;

// One value of either lane: an integer, or the bits of a real.
typedef long Value;

Value from_real(float real) { return as_int(real); }
float to_real(Value value) { return as_float((int)value); }

bool holds_reals(int slot) { return slot < slots_per_lane; }
int vectors_in(int count) { return divide_up(count, VECTOR); }

Value get_lane(const Strip* strip, bool real, int i) {
  return real ? from_real(strip->real[i]) : strip->integer[i];
}

void set_lane(Strip* strip, bool real, int i, Value value) {
  if (real) {
    strip->real[i] = to_real(value);
  } else {
    strip->integer[i] = value;
  }
}

void fill_strip(Strip* strip, bool real, int count, Value value) {
  if (real) {
    for (int v = 0; v < vectors_in(count); ++v) strip->reals[v] = to_real(value);
  } else {
    for (int v = 0; v < vectors_in(count); ++v) strip->integers[v] = value;
  }
}

// Gives the lanes from `count` to the end of their vector a value.
void pad_strip(Strip* strip, bool real, int count, Value value) {
  for (int i = count; i % VECTOR != 0; ++i) set_lane(strip, real, i, value);
}

// Rounds to nearest even. A NaN is made quiet, since its payload may be all in the lost half.
#define BFLOAT16_BITS(bits)                               \
  (((bits)&0x7FFFFFFF) > 0x7F800000 ? (bits) >> 16 | 0x40 \
                                    : ((bits) + 0x7FFF + ((bits) >> 16 & 1)) >> 16)

#define AS(type, buffer) ((__global type*)(buffer))

Value load_value(__global char* buffer, int type, long at) {
  switch (type) {
    case type_float16:
      return from_real(vload_half(at, AS(half, buffer)));
    case type_bfloat16:
      return (uint)AS(ushort, buffer)[at] << 16;
    case type_int8:
      return buffer[at];
    case type_uint8:
      return AS(uchar, buffer)[at];
    case type_int16:
      return AS(short, buffer)[at];
    case type_uint16:
      return AS(ushort, buffer)[at];
    case type_uint32:
      return AS(uint, buffer)[at];
    case type_int64:
      return AS(long, buffer)[at];
    default:
      return AS(int, buffer)[at];
  }
}

void store_value(__global char* buffer, int type, long at, Value value) {
  switch (type) {
    case type_float16:
      vstore_half_rte(to_real(value), at, AS(half, buffer));
      break;
    case type_bfloat16:
      AS(ushort, buffer)[at] = BFLOAT16_BITS((uint)value);
      break;
    case type_int8:
    case type_uint8:
      AS(uchar, buffer)[at] = value;
      break;
    case type_int16:
    case type_uint16:
      AS(ushort, buffer)[at] = value;
      break;
    case type_int64:
      AS(long, buffer)[at] = value;
      break;
    default:
      AS(uint, buffer)[at] = value;
  }
}

Reals load_reals(__global char* buffer, int type, long at) {
  if (type == type_float32) return WIDE(vload)(0, AS(float, buffer) + at);
  if (type == type_float16) return WIDE(vload_half)(0, AS(half, buffer) + at);
  return WIDE(as_float)(WIDE(convert_uint)(WIDE(vload)(0, AS(ushort, buffer) + at)) << 16);
}

void store_reals(__global char* buffer, int type, long at, Reals reals) {
  if (type == type_float32) {
    WIDE(vstore)(reals, 0, AS(float, buffer) + at);
  } else if (type == type_float16) {
    JOIN(WIDE(vstore_half), _rte)(reals, 0, AS(half, buffer) + at);
  } else {
    const WIDE(uint) bits = WIDE(as_uint)(reals);
    WIDE(vstore)(WIDE(convert_ushort)(BFLOAT16_BITS(bits)), 0, AS(ushort, buffer) + at);
  }
}

void load_strip(Strip* strip, __global char* buffer, int type, long at, long stride, int count) {
  const bool real = type <= type_bfloat16;
  if (stride == 0) {
    fill_strip(strip, real, count, load_value(buffer, type, at));
    return;
  }
  int i = 0;
  if (real && stride == 1) {
    for (; i + VECTOR <= count; i += VECTOR) {
      strip->reals[i / VECTOR] = load_reals(buffer, type, at + i);
    }
  } else if (type == type_float32) {
    for (; i < count; ++i) strip->real[i] = AS(float, buffer)[at + i * stride];
  }
  for (; i < count; ++i) set_lane(strip, real, i, load_value(buffer, type, at + i * stride));
  pad_strip(strip, real, count, 0);
}

void store_strip(const Strip* strip, __global char* buffer, int type, long at, long stride,
                 int count) {
  const bool real = type <= type_bfloat16;
  int i = 0;
  if (real && stride == 1) {
    for (; i + VECTOR <= count; i += VECTOR) {
      store_reals(buffer, type, at + i, strip->reals[i / VECTOR]);
    }
  } else if (type == type_float32) {
    for (; i < count; ++i) AS(float, buffer)[at + i * stride] = strip->real[i];
  }
  for (; i < count; ++i) store_value(buffer, type, at + i * stride, get_lane(strip, real, i));
}

// An index outside the buffer gives zero.
void gather_strip(Strip* strip, __global char* buffer, int type, long buffer_count,
                  const Strip* indices, int count) {
  const bool real = type <= type_bfloat16;
  for (int i = 0; i < count; ++i) {
    const ulong at = indices->integer[i];
    set_lane(strip, real, i, at < (ulong)buffer_count ? load_value(buffer, type, at) : 0);
  }
  pad_strip(strip, real, count, 0);
}
