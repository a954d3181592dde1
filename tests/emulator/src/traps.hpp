// Turns page faults and the compiler's failed checks into faults of the device.
#pragma once

namespace lamina::emulator {

/// Puts the handler for page faults in front of any other. Test frameworks replace it, so this is called again and
/// again.
void install_traps();

}  // namespace lamina::emulator
