// Preloaded into a program, this appends each path that it opens or asks about to the file that LAMINA_SPY_LOG names.
#include <cstdarg>
#include <cstdlib>
#include <string>

#include <dlfcn.h>
#include <linux/fcntl.h>  // The constants alone: <fcntl.h> may define open() itself.
#include <unistd.h>

namespace {

template <class... Rest>
int call_real(const char* function, const char* path, Rest... rest) {
  return reinterpret_cast<int (*)(const char*, Rest...)>(::dlsym(RTLD_NEXT, function))(path, rest...);
}

template <class... Rest>
int spy_on(const char* function, const char* path, Rest... rest) {
  const int log = call_real("open", std::getenv("LAMINA_SPY_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0666);
  const std::string line = std::string(path) + '\n';
  if (::write(log, line.data(), line.size()) < 0) std::abort();
  ::close(log);
  return call_real(function, path, rest...);
}

}  // namespace

extern "C" int open(const char* path, int flags, ...) {
  std::va_list more;
  va_start(more, flags);
  const int mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(more, int) : 0;
  va_end(more);
  return spy_on("open", path, flags, mode);
}

extern "C" int stat(const char* path, void* status) { return spy_on("stat", path, status); }
extern "C" int lstat(const char* path, void* status) { return spy_on("lstat", path, status); }
