// What a translated kernel sees: its place in the grid, and the instructions that C lacks.
#pragma once

#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __uint128_t u128;
typedef __int128_t s128;

#ifdef __cplusplus
extern "C" {
#endif

enum { kMostParameters = 24 };
enum AccessKind { kLoad, kStore, kAtomic, kAccessKinds };
enum Space { kGlobal, kShared, kGeneric };
enum ShuffleMode { kUp, kDown, kButterfly, kIndex };

typedef struct {
  u32 x, y, id;
  int state;
  int site;  // of the last barrier
  void* stack;
} Thread;

typedef struct {
  const char* name;
  void (*run)(void);
  u32 most_threads, shared_bytes;
  int num_parameters, parameter_bytes[kMostParameters];
} Kernel;

extern Kernel all_kernels[];  // ends with a nameless one
extern Thread* current;
extern u32 block_width, block_height, block_number, num_blocks;
extern char shared_memory[], *parameters[];

void yield(void);
void fault(const char* what, u64 address);
int barrier(int site, int vote);     // returns whether any thread of the block voted
u32* exchange(u32 mask, u32 value);  // returns the values of the warp's lanes
u32 ballot(u32 mask, int vote);
u32 shuffle(enum ShuffleMode mode, u32 value, u32 operand, u32 bounds, u32 mask, u8* in_range);
void check_access(u64 address, int bytes, enum AccessKind kind, enum Space space, int site);

#ifdef __cplusplus
}
#else

#include <fenv.h>

// A module's constants lie together, so that their bounds are known.
#define TABLE(alignment) static const u8 __attribute__((aligned(alignment), section("tables")))

typedef union {
  u32 bits;
  float value;
} Single;
typedef union {
  u64 bits;
  double value;
} Double;
#define f32_from_bits(x) ((Single){.bits = (x)}.value)
#define f64_from_bits(x) ((Double){.bits = (x)}.value)
#define bits_of_f32(x) ((Single){.value = (x)}.bits)
#define bits_of_f64(x) ((Double){.value = (x)}.bits)

typedef union {
  u16 bits;
  _Float16 value;
} Half;
#define f16_from_bits(x) ((float)(Half){.bits = (x)}.value)
#define bits_of_f16(x) ((Half){.value = (x)}.bits)

static inline double saturate(double x) { return x > 1 ? 1 : x > 0 ? x : 0; }
static inline u32 leading_zeros(u32 x) { return x ? __builtin_clz(x) : 32; }

static inline u32 reversed_bits(u32 x) {
  u32 reversed = 0;
  for (int i = 0; i < 32; ++i) reversed |= (x >> i & 1) << (31 - i);
  return reversed;
}

static inline u32 bit_mask(u32 start, u32 length) {
  return start > 31 ? 0 : (u32)(((1ULL << (length > 32 ? 32 : length)) - 1) << start);
}

static inline u64 bit_field(u64 x, u8 start, u8 length) {
  return start > 63 ? 0 : length > 63 ? x >> start : x >> start & (((u64)1 << length) - 1);
}

static inline u32 with_bit_field(u32 field, u32 base, u32 start, u32 length) {
  const u32 mask = bit_mask(start & 255, length & 255);
  return mask ? (base & ~mask) | (field << (start & 255) & mask) : base;
}

static inline u64 with_wide_bit_field(u64 field, u64 base, u32 start, u32 length) {
  start &= 255, length &= 255;
  if (start >= 64) return base;
  const u64 mask = (length < 64 ? ((u64)1 << length) - 1 : ~(u64)0) << start;
  return (base & ~mask) | (field << start & mask);
}

// Each hex digit of `choices` picks one of the eight bytes, or with its top bit that byte's sign.
static inline u32 permuted_bytes(u32 low, u32 high, u32 choices) {
  const u64 bytes = (u64)high << 32 | low;
  u32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const u32 choice = choices >> 4 * i & 15, byte = bytes >> 8 * (choice & 7) & 255;
    result |= (choice & 8 ? (byte & 128 ? 255 : 0) : byte) << 8 * i;
  }
  return result;
}

#endif
