#include <lamina/backends/cuda.hpp>

#include "layers.hpp"

int main(int argc, char** argv) { return lamina::benchmarks::run<lamina::Cuda>("cuda", argc, argv); }
