#include <lamina/hub/resolve.ipp>
