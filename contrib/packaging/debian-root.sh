# shellcheck shell=sh
# For the scripts that try aecron in a Debian system of their own.

[ "$(id -u)" = 0 ] || {
    echo "$0: debootstrap and chroot need root" >&2
    exit 1
}

own_suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

# usage: make_debian_root SUITE DIRECTORY [DEBOOTSTRAP-FLAG]...
# The packages come from the mirror that this host uses.
make_debian_root() (
    suite=$1 directory=$2
    shift 2
    # shellcheck disable=SC2016 # these are apt's variables
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Origin: Debian" "Codename: $own_suite" |
        head -n 1)
    debootstrap --variant=minbase "$@" "$suite" "$directory" "$mirror"
)
