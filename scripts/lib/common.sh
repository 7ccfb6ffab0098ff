# shellcheck shell=bash
# Sourced by the scripts: the project's directories, and functions for messages, locks and help.

ROOT=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." && pwd)
# Everything that is fetched or staged goes here.
BUILD=$ROOT/build

say() {
    echo "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

# locked NAME COMMAND...: runs COMMAND while no other script holds the lock NAME.
locked() {
    local name=$1
    shift
    { mkdir -p "$BUILD" && touch "$BUILD/$name.lock"; } 2>/dev/null ||
        die "cannot write to $BUILD, where fetched and built files go. Run from a copy that you own."
    (
        flock 9
        "$@" 9>&-
    ) 9>"$BUILD/$name.lock"
}

# help_if_asked ARGUMENTS...: if an argument is --help, prints the opening comment of the running script and exits.
help_if_asked() {
    local argument
    for argument; do
        if [[ $argument == --help ]]; then
            sed -n '2,/^[^#]/ s/^# \?//p' "$0"
            exit 0
        fi
    done
}
