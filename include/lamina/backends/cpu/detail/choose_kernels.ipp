#pragma once

// For lamina::compiled, whose build defines LAMINA_KERNELS_X86, LAMINA_KERNELS_ARM or neither.
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/backends/cpu/detail/isa/name.hpp>
#include <lamina/backends/cpu/detail/kernel_table.hpp>
#include <lamina/core/detail/linkage.hpp>

#ifdef LAMINA_KERNELS_ARM
#include <sys/auxv.h>
#endif

#define LAMINA_DECLARE_TABLE(isa)  \
  namespace isa {                  \
  extern const KernelTable kTable; \
  }

namespace lamina::detail::cpu {

struct Candidate {
  std::string_view name;  ///< As LAMINA_ISA spells it.
  const KernelTable* table;
  bool runs_here = true;
};

// Each list has the best first, and ends with a set that always runs.
#if defined(LAMINA_KERNELS_X86)
LAMINA_DECLARE_TABLE(avx512_amx)
LAMINA_DECLARE_TABLE(avx512_vnni)
LAMINA_DECLARE_TABLE(avx512)
LAMINA_DECLARE_TABLE(avx2_vnni)
LAMINA_DECLARE_TABLE(avx2)
LAMINA_DECLARE_TABLE(baseline)

/// The compiler's test also asks whether the operating system saves the wide registers.
inline std::vector<Candidate> candidates() {
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("x86-64-v3");
  const bool has_avx512 = __builtin_cpu_supports("x86-64-v4");
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  const bool has_amx = has_vnni && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_supports("amx-bf16");
  return {{"avx512-amx", &avx512_amx::kTable, has_amx},
          {"avx512-vnni", &avx512_vnni::kTable, has_vnni},
          {"avx512", &avx512::kTable, has_avx512},
          {"avx2-vnni", &avx2_vnni::kTable, has_avx2 && __builtin_cpu_supports("avxvnni")},
          {"avx2", &avx2::kTable, has_avx2},
          {"baseline", &baseline::kTable}};
}
#elif defined(LAMINA_KERNELS_ARM)
LAMINA_DECLARE_TABLE(neon_dotprod)
LAMINA_DECLARE_TABLE(neon)

inline std::vector<Candidate> candidates() {
  return {{"neon-dotprod", &neon_dotprod::kTable, (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
          {"neon", &neon::kTable}};
}
#else
LAMINA_DECLARE_TABLE(LAMINA_CPU_ISA)

inline std::vector<Candidate> candidates() { return {{"baseline", &LAMINA_CPU_ISA::kTable}}; }
#endif

inline const KernelTable& choose_kernels(std::string_view wanted) {
  std::string usable;
  bool known = false;
  for (const Candidate& candidate : candidates()) {
    if (candidate.runs_here && (wanted.empty() || candidate.name == wanted)) return *candidate.table;
    if (candidate.runs_here) usable += concat(usable.empty() ? "" : ", ", candidate.name);
    known = known || candidate.name == wanted;
  }
  if (known) throw ResourceError("LAMINA_ISA is ", wanted, ", which this processor lacks; it can run ", usable);
  throw InputError("LAMINA_ISA is \"", wanted, "\", which names no kernels; this processor can run ", usable);
}

LAMINA_BODY const KernelTable& chosen_kernels() {
  static const KernelTable& table = []() -> const KernelTable& {
    const char* wanted = std::getenv("LAMINA_ISA");
    return choose_kernels(wanted == nullptr ? "" : wanted);
  }();
  return table;
}

}  // namespace lamina::detail::cpu
