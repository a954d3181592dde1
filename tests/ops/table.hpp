#pragma once

// The tests of every operation, for the backend that the including source names `lamina::test::Tested`.
#include "attention_cases.hpp"
#include "elementwise_cases.hpp"
#include "pooling_cases.hpp"
#include "product_cases.hpp"
#include "routing_cases.hpp"
#include "sampling_cases.hpp"
