#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <span>

#include "block.hpp"
#include "device.hpp"
#include "fiber.hpp"

namespace lamina::emulator {
namespace {

constexpr int none = -1;

struct Thread {
  uint3 index;
  Fiber* fiber;  ///< null until the thread first runs
  // The warp collective that it waits in.
  Collective kind;
  unsigned mask;
  unsigned source;
  std::uint64_t value, result;
  WarpInstruction instruction;
  ThreadState state;
};

struct Warp {
  unsigned lanes, ready, waiting;
  Lanes operands;
};

struct Barrier {
  Site site;
  int arrived, votes, result;
};

struct Block {
  const std::function<void()>* body;
  const std::string* name;
  bool reverse, waited;
  int size, returned, current;
  unsigned ready_warps;
  Barrier barrier;
  Warp warps[max_block_threads / warpSize];
  Thread threads[max_block_threads];
  Fiber host, fibers[max_block_threads];
  int fibers_used;
} block;

thread_local bool running = false;

std::string text(uint3 i) {
  return "(" + std::to_string(i.x) + ", " + std::to_string(i.y) + ", " + std::to_string(i.z) + ")";
}
std::string text(Site site) { return std::string(site.file) + ":" + std::to_string(site.line); }

int first_of(unsigned bits) { return block.reverse ? 31 - std::countl_zero(bits) : std::countr_zero(bits); }

void make_ready(int warp, unsigned lanes) {
  block.warps[warp].ready |= lanes;
  block.ready_warps |= 1U << warp;
}

void make_all_ready() {
  for (int warp = 0; warp * warpSize < block.size; ++warp) make_ready(warp, block.warps[warp].lanes);
}

void enter(int thread) {
  block.current = thread;
  threadIdx = block.threads[thread].index;
}

[[noreturn]] void fail_deadlock() {
  for (int warp = 0; warp * warpSize < block.size; ++warp) {
    if (block.warps[warp].waiting == 0) continue;
    enter(warp * warpSize + first_of(block.warps[warp].waiting));
    fail_thread(cudaErrorLaunchFailure, "a warp operation's mask names absent lanes, or its lanes disagree about it");
  }
  fail_thread(cudaErrorLaunchFailure, "divergent barrier: " + std::to_string(block.barrier.arrived) + " of " +
                                          std::to_string(block.size) + " threads reach " + text(block.barrier.site));
}

/// Makes the next ready thread the current one, and returns it; `none` once all have returned.
int advance() {
  if (block.ready_warps == 0) {
    if (block.returned < block.size) fail_deadlock();
    return none;
  }
  const int warp = first_of(block.ready_warps);
  const int lane = first_of(block.warps[warp].ready);
  block.warps[warp].ready &= ~(1U << lane);
  if (block.warps[warp].ready == 0) block.ready_warps &= ~(1U << warp);
  enter(warp * warpSize + lane);
  return block.current;
}

/// A fiber's life. A thread that returns hands its stack straight to one that has not begun.
void run_threads() {
  Fiber* self = block.threads[block.current].fiber;
  for (;;) {
    (*block.body)();
    // Such a copy could land in the shared memory of the next block.
    if (!thread_state().copies.started.empty())
      fail_thread(cudaErrorLaunchFailure, "a thread ends before its cp.async is waited for");
    block.waited |= !thread_state().overlapping;
    ++block.returned;
    const int next = advance();
    if (next == none) self->switch_to(block.host);
    if (Fiber* suspended = block.threads[next].fiber) self->switch_to(*suspended);
    block.threads[next].fiber = self;
  }
}

Fiber& fiber_of(int thread) {
  Fiber*& fiber = block.threads[thread].fiber;
  if (!fiber) {
    fiber = &block.fibers[block.fibers_used++];
    fiber->start(run_threads);
  }
  return *fiber;
}

void give_way() {
  Fiber& self = fiber_of(block.current);
  Fiber& next = fiber_of(advance());
  if (&next != &self) self.switch_to(next);
}

/// The lane that a shuffle reads: the caller's own if the operand leads out of its segment.
unsigned source_lane(Collective kind, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1), last = first + width - 1;
  operand %= warpSize;
  switch (kind) {
    case Collective::index:
      return first + (operand & (width - 1));
    case Collective::up:
      return lane >= first + operand ? lane - operand : lane;
    case Collective::down:
      return lane + operand <= last ? lane + operand : lane;
    case Collective::butterfly:
      return (lane ^ operand) <= last ? lane ^ operand : lane;
    default:
      return lane;
  }
}

/// Completes a collective that all lanes of `mask` wait in. False if some of them wait in another.
bool exchange(Thread* lanes, Collective kind, unsigned mask) {
  unsigned ballot = 0;
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    if (lanes[lane].mask != mask || lanes[lane].kind != kind) return false;
    ballot |= (lanes[lane].value & 1) << lane;
  }
  for (unsigned rest = mask; rest != 0; rest &= rest - 1) {
    Thread& thread = lanes[std::countr_zero(rest)];
    // A lane outside the mask may be read, but its value is undefined: poison.
    const std::uint64_t shuffled = (mask >> thread.source & 1) != 0 ? lanes[thread.source].value : ~std::uint64_t{0};
    thread.result = kind == Collective::ballot ? ballot : shuffled;
  }
  return true;
}

}  // namespace

bool run_block(const std::function<void()>& body, bool reverse, bool early, const std::string& kernel_name) {
  block.body = &body;
  block.name = &kernel_name;
  block.reverse = reverse;
  block.waited = false;
  block.size = block.returned = block.fibers_used = 0;
  block.ready_warps = 0;
  block.barrier = {};
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) {
        Thread& thread = block.threads[block.size++];
        thread.index = {x, y, z};
        thread.fiber = nullptr;
        thread.state.copies.started.clear();
        thread.state.copies.groups = 0;
        thread.state.overlapping = early;
      }
    }
  }
  for (int warp = 0, left = block.size; left > 0; ++warp, left -= warpSize) {
    block.warps[warp].lanes = left >= warpSize ? ~0U : (1U << left) - 1;
    block.warps[warp].ready = block.warps[warp].waiting = 0;
  }
  make_all_ready();
  running = true;
  block.host.switch_to(fiber_of(advance()));
  running = false;
  return block.waited;
}

ThreadState& thread_state() { return block.threads[block.current].state; }

bool in_kernel() { return running; }

void fail_thread(cudaError_t status, const std::string& what) {
  record_fault(status, what + ", in thread " + text(threadIdx) + " of block " + text(blockIdx) + " of " + *block.name);
  fiber_of(block.current).switch_to(block.host);
  std::abort();
}

int meet_block(Site site, bool vote) {
  Barrier& barrier = block.barrier;
  if (barrier.arrived == 0) barrier.site = site;
  if (site.line != barrier.site.line ||
      (site.file != barrier.site.file && std::strcmp(site.file, barrier.site.file) != 0)) {
    fail_thread(cudaErrorLaunchFailure,
                "divergent barrier: threads wait at " + text(barrier.site) + " and " + text(site));
  }
  barrier.votes += vote;
  if (++barrier.arrived == block.size) {
    barrier = {.result = barrier.votes};
    make_all_ready();
  }
  give_way();
  return barrier.result;
}

std::uint64_t meet_warp(Collective kind, unsigned mask, std::uint64_t value, unsigned operand, int width) {
  const int index = block.current / warpSize, lane = block.current % warpSize;
  if ((mask >> lane & 1) == 0) fail_thread(cudaErrorLaunchFailure, "a warp operation's mask leaves out the caller");
  if (width < 1 || width > warpSize || (width & (width - 1)) != 0) {
    fail_thread(cudaErrorLaunchFailure, "a shuffle's width must be a power of two up to 32");
  }
  Thread& self = block.threads[block.current];
  self.kind = kind;
  self.mask = mask;
  self.value = value;
  self.source = source_lane(kind, lane, operand, width);

  Warp& warp = block.warps[index];
  warp.waiting |= 1U << lane;
  if ((warp.waiting & mask) == mask && exchange(&self - lane, kind, mask)) {
    warp.waiting &= ~mask;
    make_ready(index, mask);
  }
  give_way();
  return self.result;
}

void meet_whole_warp(WarpInstruction instruction, void* operands) {
  const int index = block.current / warpSize, lane = block.current % warpSize;
  Thread& self = block.threads[block.current];
  self.kind = Collective::instruction;
  self.instruction = instruction;

  Warp& warp = block.warps[index];
  warp.operands[lane] = operands;
  warp.waiting |= 1U << lane;
  const auto agrees = [&](const Thread& other) { return other.kind == self.kind && other.instruction == instruction; };
  if (warp.waiting == ~0U && std::ranges::all_of(std::span(&self - lane, warpSize), agrees)) {
    instruction(warp.operands);
    warp.waiting = 0;
    make_ready(index, ~0U);
  }
  give_way();
}

}  // namespace lamina::emulator
