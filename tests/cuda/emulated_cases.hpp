#pragma once

#include <memory>
#include <string>
#include <vector>

#include <emulator/controls.hpp>

#include "blas_cases.hpp"
#include "ops/table.hpp"
#include "small_model.hpp"
#include "switches.hpp"

// What only the emulator can arrange or count.
namespace lamina::test {

TEST_CASE("a machine with no driver or no device is named as such") {
  const auto refused = [](const emulator::Settings& settings, std::string_view cause) {
    const emulator::Session session(settings);
    check_error<ResourceError>([] { const Context<Cuda> ctx; }, {cause});
    check_error<ResourceError>([] { small_model(); }, {cause});
  };
  refused({.driver = false}, "no CUDA driver");
  refused({.devices = 0}, "no CUDA device");
}

TEST_CASE("a model that does not fit leaves nothing behind") {
  const emulator::Session session({.memory_limit = 20'000});
  check_error<ResourceError>([] { small_model(); }, {"out of memory"});
  CHECK(emulator::device_bytes_in_use() == 0);
}

TEST_CASE("a decode step is one graph launch, allocates nothing and returns four bytes" * needs_graphs()) {
  const emulator::Session session;
  {
    Context<Cuda> ctx;
    const SmallModel model = small_model();
    State<Cuda> state = model.make_state(ctx, {.capacity = 100});
    Generator generator(ctx, model, state, {.temperature = 1.0F, .top_k = 10});
    generator.start(small_prompt());
    generator.next();
    const emulator::Counters before = emulator::counters();
    generator.next();
    const emulator::Counters after = emulator::counters();
    CHECK(after.graph_launches == before.graph_launches + 1);
    CHECK(after.launches == before.launches);
    CHECK(after.synchronisations == before.synchronisations + 1);
    CHECK(after.allocations == before.allocations);
    CHECK(after.bytes_to_host == before.bytes_to_host + 4);
    CHECK(after.bytes_to_device ==
          before.bytes_to_device + sizeof(SegmentEntry) + 32);  // An id and a draw, each aligned.
  }
  CHECK(emulator::device_bytes_in_use() == 0);
}

TEST_CASE("the tensor cores run in fast precision, unless they are switched off") {
  const SmallModel model = small_model(WeightFormat::int4);
  std::vector<float> exact_logits;
  for (const auto& [precision, on] :
       {std::pair{Precision::exact, true}, {Precision::fast, true}, {Precision::fast, false}}) {
    const emulator::Session session;
    const ScopedVariable variable("LAMINA_CUDA_TENSOR_KERNELS", on ? "1" : "0");
    Context<Cuda> ctx({precision});
    State<Cuda> state = model.make_state(ctx, {.capacity = 100});
    const std::vector<float> logits = ctx.download(model(ctx, small_prompt(), state, Outputs::all));
    if (exact_logits.empty()) exact_logits = logits;
    CHECK(max_difference(logits, exact_logits) <= 0.05 * std::ranges::max(exact_logits));
    const bool fast = precision == Precision::fast && on;
    CHECK((emulator::launches_of("tensor_attention_kernel") > 0) == fast);
    CHECK((emulator::launches_of("tensor_product_kernel") > 0) == fast);
    CHECK((emulator::launches_of("float_attention_kernel") > 0) == !fast);
    CHECK((emulator::launches_of("integer_product_kernel") > 0) == !fast);
  }
}

TEST_CASE("a device with less shared memory takes smaller blocks") {
  const emulator::Session session({.shared_bytes_limit = 99 << 10});
  for (const Index rows : {8, 64}) {
    const auto script = [&](auto& rig) {
      return run_product(rig, {rows, 1280, 70}, RandomCodes(rig.dice, {70, 1280, 4, 32, true, false}).weights());
    };
    CHECK(departure(1, script, Precision::fast) <= kFastTolerance);
  }
}

TEST_CASE("three products are one launch") {
  Rig<Cuda> rig({}, 0);
  const Cuda::Matrix weights(RandomCodes(rig.dice, {8, 128, 4, 128}).weights(), rig.threads);
  const Tensor<Cuda> x = rig.ctx.upload(rig.dice.values(128), 128);
  const auto product = [&] { return Product<Cuda>{rig.random(1, 8), &weights}; };
  const std::array products{product(), product(), product()};
  const std::size_t before = emulator::counters().launches;
  rig.ctx(op::MatMulMany{}, products, x);
  CHECK(emulator::counters().launches == before + 1);
  rig.ctx.synchronize();
}

/// Reads nothing, so only its failure to wait can give it away.
template <class = void>
__global__ void heedless_kernel() {}

TEST_CASE("only launch_early lets a kernel start early, and only on sm_90 with the switch on") {
  const auto starts_early = [](int architecture, const char* overlap, auto launch) {
    const emulator::Session session({.architecture = architecture});
    const ScopedVariable variable("LAMINA_CUDA_OVERLAP", overlap);
    Context<Cuda> ctx;
    ctx.backend().overlap_kernels(true);
    launch(ctx.backend());
    cudaStreamSynchronize(ctx.backend().stream());
    return emulator::last_fault().find("never waits") != std::string::npos;
  };
  const auto early = [](Cuda& cuda) { cuda.launch_early(heedless_kernel<>, {1}, {1}); };
  CHECK(starts_early(90, "1", early));
  CHECK(!starts_early(90, "0", early));
  CHECK(!starts_early(80, "1", early));
  CHECK(!starts_early(90, "1", [](Cuda& cuda) { cuda.launch(heedless_kernel<>, {1}, {1}); }));
}

TEST_CASE("with an H100's multiprocessors, one query's attention has 64 splits") {
  const emulator::Session session({.multiprocessors = 132});
  for (const Index held : {100, 2047, 4300}) {  // Most splits empty; a tile each; unevenly many.
    const auto script = [&]<class B>(Rig<B>& rig) {
      constexpr Index dim = 8;
      State<B> state(rig.ctx, {{1, dim, 0}}, {.capacity = 4400, .step_rows = 4400});
      for (const Index rows : {held, Index{1}}) {
        Batch<B> batch(rig.ctx, state, rows);
        const View<B> keys = rig.random(rows, dim), values = rig.random(rows, dim);
        rig.ctx(op::CacheWrite{}, batch.layer(0), keys, values);
        const View<B> queries = rig.random(1, 2 * dim, 3.0F);
        if (rows == 1) rig.ctx(op::Attend{1.0F}, rig.random(1, 2 * dim), queries, batch.layer(0), DistanceBias<B>{});
        batch.advance();
      }
      return rig.contents();
    };
    CHECK(departure(1, script) <= 1e-5);
  }
  CHECK(emulator::last_grid_of("attention_kernel")[1] == 64);
}

TEST_CASE("gemm falls back when cuBLASLt has no algorithm, or declines its own") {
  for (const auto cooperation : {emulator::Cooperation::no_algorithms, emulator::Cooperation::declines}) {
    const emulator::Session session({.cublas_lt = cooperation});
    blas::check_gemms(12);
    CHECK(emulator::counters().heuristics > 0);
  }
}

TEST_CASE("gemm fuses the bias, and asks the heuristics once for each shape") {
  const emulator::Session session;
  Context<Cuda> ctx;
  Dice dice(1);
  for (const Index rows : {8, 9, 8, 9}) {
    blas::check_gemm<detail::Half>(ctx, dice, {rows, 16, 32, {0, 16}, {0, 32}, {0, 32}, 0, true}, detail::to_half);
  }
  CHECK(emulator::counters().gemms == 8);
  CHECK(emulator::counters().heuristics == 2);
  CHECK(emulator::launches_of("") == 0);
}

TEST_CASE("an uploaded matrix releases its source's pages") {
  struct Counting : Storage {
    void release(std::span<const std::byte> part) const override { released += part.size(); }
    mutable std::size_t released = 0;
  };
  const auto storage = std::make_shared<Counting>();
  const std::vector<float> values(35);
  ThreadPool threads(1);
  const Cuda::Matrix matrix(StoredTensor({DType::f32, {5, 7}}, std::as_bytes(std::span(values)), storage), threads);
  CHECK(storage->released == 140);
  CHECK(storage.use_count() == 1);
}

}  // namespace lamina::test
