# shellcheck shell=bash
# Earlier releases, built from the history. Source it after harness.sh.

# The commit or tag of each release whose stored data must still open. Add one at every release.
# shellcheck disable=SC2034
RELEASES=(6088a20)

source_git() {
    git -c safe.directory="$SOURCE_DIR" -C "$SOURCE_DIR" "$@"
}

has_history() {
    [ -e "$SOURCE_DIR/.git" ] && [ "$(source_git rev-parse --is-shallow-repository)" != true ]
}

# build_release RELEASE PREFIX
build_release() {
    local source=$WORK/source-$1
    mkdir "$source" && source_git archive "$1" | tar -x -C "$source" &&
        (cd "$source" && autoreconf --install && ./configure --disable-dependency-tracking CFLAGS=-O0 &&
            make -j"$(nproc)" && make install DESTDIR="$source/installed" prefix=/gridrun) &&
        mv "$source/installed/gridrun" "$2.$$" && mv -T "$2.$$" "$2" && rm -r "$source"
}

# install_release RELEASE DIR: as install_into does for this tree. The build folder keeps a copy.
install_release() {
    local kept=$BUILD_DIR/tests/cache/release-$1
    mkdir -p "${kept%/*}" "$2" || return
    if ! (flock 9 && { [ -d "$kept" ] || build_release "$1" "$kept"; }) 9>"$kept.lock" >"$WORK/release.log" 2>&1; then
        tail -n 30 "$WORK/release.log" >&2
        return 1
    fi
    cp -aT "$kept" "$2/gridrun"
}
