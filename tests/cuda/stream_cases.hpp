#pragma once

#include <thread>
#include <utility>
#include <vector>

#include "ops/table.hpp"
#include "switches.hpp"

namespace lamina::test {

static_assert(Implements<Cuda, op::AddRmsNorm> && Implements<Cuda, op::MatMulMany> &&
              Implements<Cuda, op::RopeCacheWrite> && Implements<Cuda, op::Replay>);

/// A long chain of kernels, each of which needs the one before it.
inline void count_up(Context<Cuda>& ctx, MutableView<Cuda> x, int steps) {
  ctx(op::Fill{}, x);
  for (int step = 0; step < steps; ++step) ctx(op::Affine{.shift = 1.0F}, x, x);
}

TEST_CASE("work goes to the caller's stream, and Memory's copies wait for it") {
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    const detail::gpu::Stream stream = detail::gpu::make_stream(flags);
    Context<Cuda> ctx({}, stream.get());
    CHECK(ctx.backend().stream() == stream.get());
    const Tensor<Cuda> x(1, 1000);
    const Tensor<Cuda> twin(1, 1000);
    count_up(ctx, x, 3);
    float first = 0.0F;
    CHECK(cudaMemcpyAsync(&first, x.data(), sizeof first, cudaMemcpyDeviceToHost, stream.get()) == cudaSuccess);
    CHECK(cudaStreamSynchronize(stream.get()) == cudaSuccess);
    CHECK(first == 3.0F);

    count_up(ctx, x, 200);
    Cuda::Memory::copy(twin.data(), x.data(), 4000);
    CHECK(ctx.download(twin) == std::vector(1000, 200.0F));
  }
}

TEST_CASE("an upload's source is free on return, however large") {
  Context<Cuda> ctx;
  const std::vector<float> original = random_values(1'300'001);
  std::vector<float> source = original;
  const Tensor<Cuda> x = ctx.upload(source, 1);
  std::ranges::fill(source, 0.0F);
  CHECK(ctx.download(x) == original);
}

TEST_CASE("memory that is released stays until the work on it has ended") {
  for (const unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
    const detail::gpu::Stream stream = detail::gpu::make_stream(flags);
    Context<Cuda> ctx({}, stream.get());
    const Tensor<Cuda> y = ctx.tensor(1, 100);
    {
      const Tensor<Cuda> unpooled(1, 100);
      count_up(ctx, unpooled, 50);
      ctx(op::Copy{}, y, unpooled);
    }
    CHECK(ctx.download(y) == std::vector(100, 50.0F));
  }
}

TEST_CASE("a tensor outlives its context") {
  Tensor<Cuda> x;
  {
    Context<Cuda> maker;
    x = maker.tensor(1, 5);
    count_up(maker, x, 4);
  }
  CHECK(Context<Cuda>().download(x) == std::vector(5, 4.0F));
}

TEST_CASE("another thread makes and copies a state while a step is being recorded" * needs_graphs()) {
  Context<Cuda> ctx;
  Context<Cuda> other;
  const Tensor<Cuda> x = ctx.tensor(1, 5);
  Recording recording;
  ctx.replay(recording, [&] {
    count_up(ctx, x, 2);
    std::thread([&] {
      const State<Cuda> state(other, {{1, 8, 0}}, {.capacity = 4});
      CHECK(State<Cuda>(state).bytes() == state.bytes());
    }).join();
  });
  CHECK(ctx.download(x) == std::vector(5, 2.0F));
}

TEST_CASE("another thread makes and destroys a context while a step is being recorded" * needs_graphs()) {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.tensor(1, 5);
  Recording recording;
  ctx.replay(recording, [&] {
    count_up(ctx, x, 2);
    std::thread([] { const Context<Cuda> other; }).join();
    ctx(op::Add{}, x, x);
  });
  CHECK(ctx.download(x) == std::vector(5, 4.0F));
}

TEST_CASE("a caller's own cuBLAS call runs in the context's stream, whatever an earlier context did to the handle") {
  const auto mode_after = [](auto change) {
    Context<Cuda> ctx;
    const Tensor<Cuda> x = ctx.tensor(1, 2);
    count_up(ctx, x, 3);
    cublasMath_t mode{};
    const float one = 1.0F;
    ctx.backend().call_blas([&](cublasHandle_t blas) {
      return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x.data(), 1, x.data(), 1, &one, x.data() + 1,
                         1);
    });
    CHECK(ctx.download(x) == std::vector{3.0F, 12.0F});
    ctx.backend().call_blas([&](cublasHandle_t blas) { return cublasGetMathMode(blas, &mode); });
    ctx.backend().call_blas(change);
    return mode;
  };
  // More contexts in turn than there have ever been at once, so that a handle comes round again.
  for (int round = 0; round < 8; ++round) {
    const auto allow_tf32 = [](cublasHandle_t blas) { return cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH); };
    CHECK(mode_after(allow_tf32) == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  }
}

TEST_CASE("LAMINA_CUDA_GRAPHS=0 runs a step anew each time") {
  for (const auto& [value, runs] : {std::pair{"0", 3}, std::pair{"1", 1}}) {
    if (runs == 1 && needs_graphs().data) continue;
    const ScopedVariable graphs("LAMINA_CUDA_GRAPHS", value);
    Context<Cuda> ctx;
    const Tensor<Cuda> x = ctx.upload(std::vector{1.0F}, 1);
    Recording recording;
    int ran = 0;
    const auto step = [&] {
      ++ran;
      ctx(op::Add{}, x, x);
    };
    for (int round = 0; round < 3; ++round) ctx.replay(recording, step);
    CHECK(ran == runs);
    CHECK(ctx.download(x)[0] == 8.0F);
  }
}

TEST_CASE("a switch that is neither 0 nor 1 is refused") {
  for (const char* name : {"LAMINA_CUDA_GRAPHS", "LAMINA_CUDA_OVERLAP"}) {
    const ScopedVariable variable(name, "off");
    check_error<InputError>([] { const Context<Cuda> ctx; }, {name, "0 or 1", "'off'"});
  }
}

TEST_CASE("the device's clock times work that the host has not waited for") {
  Context<Cuda> ctx;
  const Tensor<Cuda> x = ctx.tensor(64, 256);
  const auto seconds = [&](int steps) { return bench::seconds(ctx, [&] { count_up(ctx, x, steps); }); };
  seconds(1);
  CHECK(seconds(500) > 5 * std::min({seconds(1), seconds(1), seconds(1)}));
}

TEST_CASE("running out of memory is an error that the context survives") {
  Context<Cuda> ctx;
  check_error<ResourceError>([&] { ctx.tensor(1 << 20, 1 << 20); }, {"out of memory", "4398046511104 bytes"});
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  CHECK(ctx.download(ctx.copy(ctx.upload(std::vector{2.0F}, 1))) == std::vector{2.0F});
}

}  // namespace lamina::test
