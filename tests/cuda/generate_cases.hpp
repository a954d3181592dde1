#pragma once

#include <lamina/backends/cuda.hpp>

#include "generate/backend_cases.hpp"

namespace lamina::test {

TEST_CASE("states grow, fork and are saved on the device") { check_moving_states<Cuda>(310); }

TEST_CASE("a state that the processor saved goes on on the device") {
  const auto on_host = load<Llama<Cpu>>(random_weights(), windowed_config());
  const auto on_device = load<Llama<Cuda>>(random_weights(), windowed_config());
  Context<Cpu> host({Precision::exact, 1});
  Context<Cuda> device({Precision::exact});
  auto there = on_host.make_state(host);
  auto here = on_device.make_state(device);
  on_host(host, random_ids(70), there);
  const TempFolder folder;
  save_state(host, on_host, there, folder / "state");
  restore_state(device, on_device, here, folder / "state");
  CHECK(max_difference(logits_after(device, on_device, here, Ids{3}), logits_after(host, on_host, there, Ids{3})) <
        2e-5);
}

TEST_CASE("a recorded step outlasts the growth of its state") {
  const auto model = load<Llama<Cuda>>(random_weights(), windowed_config());
  Context<Cuda> ctx({Precision::exact});
  const auto run = [&](Index reserved) {
    auto state = model.make_state(ctx, {.capacity = 50000});
    state.reserve(reserved);
    return generate(ctx, model, state, random_ids(28), {.sampling = {.temperature = 1.0F}, .max_tokens = 8}).tokens;
  };
  CHECK(run(32) == run(64));
}

TEST_CASE("speculation changes no token on the device") { check_speculation<Cuda>(14); }

TEST_CASE("an engine on the device gives each request the tokens that it gets alone") {
  check_engine<Cuda>({.max_streams = 3, .prompt_rows = 16}, 5, 8);
}

}  // namespace lamina::test
