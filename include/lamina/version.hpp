#pragma once

/// The release that these headers belong to. CMake reads its project's version from these three lines.
#define LAMINA_VERSION_MAJOR 0
#define LAMINA_VERSION_MINOR 2  ///< Grows with each release that adds something.
#define LAMINA_VERSION_PATCH 0  ///< Grows with each release that only mends.
