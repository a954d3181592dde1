#pragma once

// A function that needs no template parameter is declared in a header, and defined with LAMINA_BODY in the .ipp file
// beside it. The header includes that file unless LAMINA_COMPILED is defined, when lamina::compiled has the body.
#ifdef LAMINA_COMPILED
#define LAMINA_BODY
#else
#define LAMINA_BODY inline
#endif
