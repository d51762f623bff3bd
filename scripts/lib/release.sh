# The release that today's code must stay compatible with. Set `root` to the repository's absolute
# path, and source this file; it works in any POSIX shell.

release=f55fc53
release_version=0.1.1
released_tree=$root/target/compat/release
target_dir=${CARGO_TARGET_DIR:-$root/target}
released_programs=$target_dir/release

# unpack_release DIRECTORY [PATH...]
# The files get the commit's time, so unpacking them again makes cargo rebuild nothing.
unpack_release() {
    if ! git -C "$root" cat-file -e "$release^{commit}" 2>/dev/null; then
        echo "The release, commit $release, is not in this clone. Run \`git fetch --unshallow\`." >&2
        exit 1
    fi
    into=$1
    shift
    mkdir -p "$into"
    git -C "$root" archive "$release" "$@" | tar -xf - -C "$into"
}

# edit FILE SED_SCRIPT
edit() {
    sed "$2" "$1" >"$1.new"
    mv "$1.new" "$1"
}

# Builds released-peer and released-soak into $released_programs. With today's lock file and the
# campaign's profile, they share its dependencies.
build_against_release() {
    unpack_release "$released_tree"
    # Cargo would give them the version of today's workspace, which lies around theirs.
    for crate in redlock-macros redlock-runtime; do
        edit "$released_tree/$crate/Cargo.toml" "s/^version.workspace.*/version = \"$release_version\"/"
    done
    cp "$root/Cargo.lock" "$root/tests/compat/released/"
    cargo build --quiet --release --target-dir "$target_dir" \
        --manifest-path "$root/tests/compat/released/Cargo.toml"
}
