# shellcheck shell=bash
# Unpacks packages of the Linux distribution without root, and without touching the system's package state.

# unpack_debs DIRECTORY PACKAGE...: unpacks the packages, and their dependencies that are not installed, with apt-get.
unpack_debs() {
    local into=$1 state=$1/.apt deb
    shift
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial" "$state/debs"
    local apt=(apt-get -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache"
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none)
    # The update fails if any source is unreachable, but the other sources may have the packages.
    "${apt[@]}" update || true
    local missing
    mapfile -t missing < <("${apt[@]}" --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }')
    (cd "$state/debs" && "${apt[@]}" download "$@" "${missing[@]}") || return
    for deb in "$state"/debs/*.deb; do
        dpkg-deb --extract "$deb" "$into" || return
    done
}

# unpack_rpms DIRECTORY PACKAGE...: like unpack_debs, with dnf.
unpack_rpms() {
    local into=$1 rpm
    shift
    dnf download --resolve --arch x86_64 --arch noarch --destdir "$into/.rpms" "$@" || return
    for rpm in "$into"/.rpms/*.rpm; do
        rpm2archive - <"$rpm" | tar -xz -C "$into" || return
    done
}

# unpack_packages DIRECTORY "DEB..." "RPM...": unpacks the DEB packages if apt-get exists, and otherwise the RPM
# packages. Output goes to DIRECTORY.log.
unpack_packages() {
    local into=$1 debs rpms
    read -ra debs <<<"$2"
    read -ra rpms <<<"$3"
    rm -rf "$into"
    mkdir -p "$into"
    if command -v apt-get; then
        unpack_debs "$into" "${debs[@]}"
    elif command -v dnf; then
        unpack_rpms "$into" "${rpms[@]}"
    else
        echo "This machine has neither apt-get nor dnf."
        return 1
    fi
} >"$1.log" 2>&1
