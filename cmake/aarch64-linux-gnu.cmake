# Cross-builds for 64-bit Arm with Debian's g++-aarch64-linux-gnu. CTest runs the programs through qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# GoogleTest's own project enables C too.
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
# QEMU_CPU names the core.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
