#include <cstdlib>
#include <map>
#include <string_view>

#include <cxxabi.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device.hpp"
#include "symbols.hpp"

namespace lamina::emulator {
namespace {

// The tags of `__global__` and `__shared__`, as they appear in mangled names.
constexpr std::string_view kernel_tag = "B11cuda_kernel", shared_tag = "B11cuda_shared";

bool has(std::string_view name, std::string_view tag) { return name.find(tag) != std::string_view::npos; }

/// The readable name of a kernel; empty for a lambda in one, or a template given such a lambda, which bear its tag too.
std::string kernel_name(const char* mangled) {
  if (!has(mangled, kernel_tag) || std::string_view(mangled).starts_with("_ZZ")) return {};
  char* text = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string name = text ? text : "";
  std::free(text);
  constexpr std::string_view tag = "[abi:cuda_kernel]";
  const std::size_t at = name.find(tag);
  if (at == std::string::npos) return {};
  int depth = 0;
  for (const char c : name.substr(0, at)) depth += (c == '<' || c == '(') - (c == '>' || c == ')');
  return depth == 0 ? name.erase(at, tag.size()) : "";
}

struct Symbol {
  std::string name;
  std::span<char> bytes;
  const void* kernel = nullptr;  ///< the one that declares this variable, if any
};

ElfW(Addr) load_address() {
  ElfW(Addr) address = 0;
  // The program itself is listed first.
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* out) {
        *static_cast<ElfW(Addr)*>(out) = info->dlpi_addr;
        return 1;
      },
      &address);
  return address;
}

struct Program {
  std::vector<Symbol> functions, shared;
  std::map<const void*, KernelSymbols> kernels;

  Program() {
    const int file = ::open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    const auto size = static_cast<std::size_t>(::lseek(file, 0, SEEK_END));
    void* image = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    ::close(file);
    if (image == MAP_FAILED) return;
    read(static_cast<const char*>(image));
    ::munmap(image, size);
    for (const Symbol& function : functions) {
      // The static variables of the function _Zname are called _ZZnameE...
      const std::string prefix = "_ZZ" + function.name.substr(2) + "E";
      for (Symbol& variable : shared) {
        if (variable.name.starts_with(prefix)) variable.kernel = function.bytes.data();
      }
    }
  }

  void read(const char* image) {
    const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(image);
    const std::span sections(reinterpret_cast<const ElfW(Shdr)*>(image + header.e_shoff), header.e_shnum);
    const ElfW(Addr) base = load_address();
    for (const auto& section : sections) {
      if (section.sh_type != SHT_SYMTAB) continue;
      const auto* first = reinterpret_cast<const ElfW(Sym)*>(image + section.sh_offset);
      for (const auto& symbol : std::span(first, section.sh_size / sizeof *first)) {
        const char* name = image + sections[section.sh_link].sh_offset + symbol.st_name;
        const std::span bytes(reinterpret_cast<char*>(base + symbol.st_value), symbol.st_size);
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC && !kernel_name(name).empty()) functions.push_back({name, bytes});
        // A name that begins with _ZG is a guard variable.
        if (type == STT_OBJECT && has(name, shared_tag) && !std::string_view(name).starts_with("_ZG"))
          shared.push_back({name, bytes});
      }
    }
  }
};

}  // namespace

const KernelSymbols& symbols_of(const void* entry) {
  Program& program = immortal<Program>();
  const auto [place, fresh] = program.kernels.try_emplace(entry);
  KernelSymbols& kernel = place->second;
  if (!fresh) return kernel;

  kernel.name = "the kernel at " + address_text(entry);
  for (const Symbol& function : program.functions) {
    if (function.bytes.data() == entry) kernel.name = kernel_name(function.name.c_str());
  }
  for (const Symbol& variable : program.shared) {
    if (!variable.kernel || variable.kernel == entry) kernel.shared.push_back(variable.bytes);
    if (variable.kernel == entry) kernel.own_shared_bytes += variable.bytes.size();
  }
  return kernel;
}

}  // namespace lamina::emulator
