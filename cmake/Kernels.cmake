# The CPU kernels of lamina::compiled, once for each instruction set, and the code that chooses among them.
set(kernel_sources "${CMAKE_CURRENT_LIST_DIR}/compiled/kernels")
add_library(lamina_kernel_choice OBJECT EXCLUDE_FROM_ALL "${kernel_sources}/choice.cpp")
target_link_libraries(lamina_kernel_choice PRIVATE lamina_compiled_settings)
target_sources(lamina_compiled PRIVATE $<TARGET_OBJECTS:lamina_kernel_choice>)

# Kernels are optimised in any build. The flags come last, and undo any of the project's that ask for more.
function(lamina_compile_kernels name)
  add_library(lamina_kernels_${name} OBJECT EXCLUDE_FROM_ALL "${kernel_sources}/table.cpp")
  target_link_libraries(lamina_kernels_${name} PRIVATE lamina_compiled_settings)
  target_compile_options(lamina_kernels_${name} PRIVATE -O2 -fno-fast-math -fno-lto ${ARGN})
  set_target_properties(lamina_kernels_${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endfunction()

# The linker keeps one copy of an inline function, and might give an AVX-512 copy of one of std's or xsimd's to code that
# runs on any processor. So all symbols become local, but for the table, the type names by which errors are caught, and
# the flag by which clang's AddressSanitizer registers a program's globals only once.
function(lamina_add_kernels name)
  lamina_compile_kernels(${name} ${ARGN} $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set(sealed "${PROJECT_BINARY_DIR}/kernels_${name}_$<CONFIG>.o")
  add_custom_command(OUTPUT "${sealed}" VERBATIM COMMENT "Sealing the ${name} kernels"
    COMMAND "${CMAKE_OBJCOPY}" --remove-section=.group --wildcard --keep-global-symbol=*6kTableE
            --keep-global-symbol=_ZTI* --keep-global-symbol=_ZTS* --keep-global-symbol=___asan_globals_registered
            $<TARGET_OBJECTS:lamina_kernels_${name}> "${sealed}"
    DEPENDS lamina_kernels_${name} $<TARGET_OBJECTS:lamina_kernels_${name}>)
  target_sources(lamina_compiled PRIVATE "${sealed}")
  string(REPLACE _ - spelling ${name})
  set(LAMINA_INSTRUCTION_SETS ${LAMINA_INSTRUCTION_SETS} ${spelling} PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_definitions(lamina_kernel_choice PRIVATE LAMINA_KERNELS_X86)
  lamina_add_kernels(baseline -march=x86-64 -mno-sse3)
  lamina_add_kernels(avx2 -march=x86-64-v3 -mno-avx512f -mno-avxvnni)
  lamina_add_kernels(avx2_vnni -march=x86-64-v3 -mno-avx512f -mavxvnni)
  lamina_add_kernels(avx512 -march=x86-64-v4 -mno-avx512vnni -mno-avx512bf16)
  lamina_add_kernels(avx512_vnni -march=x86-64-v4 -mavx512vnni -mavx512bf16 -mno-amx-bf16)
  lamina_add_kernels(avx512_amx -march=x86-64-v4 -mavx512vnni -mavx512bf16 -mamx-tile -mamx-bf16)
elseif(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_definitions(lamina_kernel_choice PRIVATE LAMINA_KERNELS_ARM)
  lamina_add_kernels(neon -march=armv8-a)
  lamina_add_kernels(neon_dotprod -march=armv8.2-a+dotprod)
else()
  lamina_compile_kernels(baseline)
  target_sources(lamina_compiled PRIVATE $<TARGET_OBJECTS:lamina_kernels_baseline>)
endif()
