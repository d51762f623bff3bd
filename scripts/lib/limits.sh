# Raises the limits of the calling script. Source this file; it works in any POSIX shell.

# Many servers, clients and children hold more sockets and pipes than the 256 that macOS allows by default.
raise_file_limit() {
    [ "$(ulimit -n)" = unlimited ] || [ "$(ulimit -n)" -ge 4096 ] || ulimit -n 4096 || true
}

# The tests mostly wait, so more of them fit than a small machine has cores.
raise_test_threads() {
    export RUST_TEST_THREADS="${RUST_TEST_THREADS:-6}"
}
