#include "layers.hpp"

int main(int argc, char** argv) { return lamina::benchmarks::run<lamina::Cpu>("cpu", argc, argv); }
