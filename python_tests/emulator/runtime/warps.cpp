// Instructions in which the lanes of a warp wait for each other and swap values.
#include <array>
#include <map>

#include "runtime/launch.h"

using namespace emulator;

namespace {

using LaneValues = std::array<u32, 32>;
struct Meeting {
  u32 arrived;
  LaneValues values;
};
std::map<u32, Meeting> meetings[kMostThreads / 32];  // for each warp, by mask
LaneValues received[kMostThreads];

}  // namespace

void emulator::forget_meetings() {
  for (auto& of_warp : meetings) of_warp.clear();
}

u32* exchange(u32 mask, u32 value) {
  const u32 id = current->id, own_lane = id % 32, first = id - own_lane;
  Meeting& meeting = meetings[id / 32][mask];
  meeting.values[own_lane] = value, meeting.arrived |= 1u << own_lane;
  if (meeting.arrived != mask) {
    current->state = kInWarp;
    yield();
    return received[id].data();
  }
  for (u32 lane = 0; lane < 32; ++lane) {
    if (mask >> lane & 1)
      received[first + lane] = meeting.values, threads[first + lane].state = kReady;
  }
  meeting.arrived = 0;
  return received[id].data();
}

u32 ballot(u32 mask, int vote) {
  const u32* votes = exchange(mask, vote);
  u32 result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= u32{votes[lane] != 0} << lane;
  return result & mask;
}

u32 shuffle(ShuffleMode mode, u32 value, u32 operand, u32 bounds, u32 mask, u8* in_range) {
  const u32* values = exchange(mask, value);
  const int lane = current->id % 32, step = operand % 32, segment = bounds >> 8 & 31;
  const int limit = (lane & segment) | (bounds & 31 & ~segment);
  const int sources[] = {lane - step, lane + step, lane ^ step,
                         (lane & segment) | (step & ~segment)};
  *in_range = mode == kUp ? sources[mode] >= limit : sources[mode] <= limit;
  return values[*in_range ? sources[mode] : lane];
}
