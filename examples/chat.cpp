// The README's first example.   chat FOLDER QUESTION
#include <iostream>

#include <lamina/pipelines/text.hpp>

int main(int, char** argv) {
  lamina::TextPipeline model(argv[1]);
  model.chat(argv[2], [](std::string_view piece) { std::cout << piece << std::flush; });
}
