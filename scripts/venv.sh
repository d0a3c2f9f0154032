# Sourced by the other scripts: makes .venv if it is missing or outdated, and puts it on PATH.
# Set `extras` first to install optional dependencies too, and `interpreter` to choose the Python of a new one.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
stamp=$venv/installed${extras:-}

refuse() {
    printf '\nloaderbench: %s\n' "$*" >&2
    exit 1
}

is_new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

find_python() {
    for candidate in python3.11 python3 python3.12 python3.13 python3.14; do
        if is_new_enough "$candidate"; then
            command -v "$candidate"
            return
        fi
    done
    return 1
}

# Sets `uv`. Debian and Ubuntu ship Python without pip and without its venv module, and either will do.
find_uv() {
    uv=$(PATH=$venv/bin:$PATH command -v uv) && "$uv" --version >/dev/null 2>&1 && return
    local pip=("$1" -m pip)
    if ! "${pip[@]}" --version >/dev/null 2>&1; then
        "$1" -m venv "$scratch/pip" >/dev/null 2>&1 ||
            refuse "the set-up needs Python with pip or venv, or else uv, and found none on PATH." \
                "On Debian or Ubuntu: sudo apt install python3-venv. Then run the same command again."
        pip=("$scratch/pip/bin/python" -m pip)
    fi
    PIP_USER=0 PIP_REQUIRE_VIRTUALENV=0 PIP_ROOT_USER_ACTION=ignore "${pip[@]}" install --quiet --no-cache-dir \
        --disable-pip-version-check --target "$scratch/uv" "$(grep -o 'uv==[0-9.]*' "$root/pyproject.toml")" ||
        refuse "pip could not install uv. $mend"
    uv=$scratch/uv/bin/uv
}

# A set-up that was interrupted may have left half a package. A .venv that the user made is never removed.
remove_unsound_venv() {
    if [[ -e $venv/made-by-loaderbench ]] && ! { [[ -e $venv/whole ]] && is_new_enough "$venv/bin/python"; }; then
        rm -rf "$venv"
    elif [[ -e $venv ]] && ! is_new_enough "$venv/bin/python"; then
        refuse "$venv has no Python 3.11 or newer. Move it away, and run the same command again."
    fi
}

make_venv() {
    mkdir "$venv" && touch "$venv/made-by-loaderbench" || refuse "$venv cannot be made. $mend"
    # Given only a version, uv looks beyond PATH, and then downloads that Python.
    "$uv" venv --quiet --allow-existing --no-project --python "${1:-3.11}" "$venv" ||
        refuse "no environment with Python 3.11 or newer could be made. If you have none, install one. $mend"
}

set_up() {
    local mend="Fix the cause above, and run the same command again." python
    [[ $OSTYPE == linux* ]] || refuse "it needs Linux or WSL2, and this is $OSTYPE."
    [[ -w $root && (! -e $venv || -w $venv) ]] ||
        refuse "$root is read-only, and the set-up makes .venv there. Use a clone that you can write to."
    echo "Setting up $venv" >&2
    scratch=$(mktemp -d) || refuse "no temporary folder can be made. $mend"
    trap 'rm -rf "$scratch"' EXIT
    trap 'printf "\nInterrupted. The same command sets up again.\n" >&2; exit 130' INT TERM
    cache=${LOADERBENCH_CACHE:-${XDG_CACHE_HOME:-${HOME:-}/.cache}/loaderbench}/uv
    # `loaderbench clean` empties it only if it is signed as ours.
    [[ -e $cache ]] || { mkdir -p "$cache" && printf uv >"$cache/.loaderbench"; } 2>/dev/null || true
    [[ -w $cache ]] || cache=$root/.cache/loaderbench/uv
    export UV_CACHE_DIR=$cache

    remove_unsound_venv
    python=$(find_python) || python=
    find_uv "${python:-python3}"
    [[ -e $venv ]] || make_venv "${interpreter:-$python}"
    rm -f "$venv/whole" "$stamp"
    "$uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" \
        --editable "$root${extras:+[$extras]}" || refuse "its packages could not be installed. $mend"
    # Under PYTHONDONTWRITEBYTECODE, each job would otherwise compile the package anew.
    "$venv/bin/python" -m compileall -q "$root/src"
    touch "$venv/whole"
    echo "$wanted" >"$stamp"
}

is_current() {
    [[ -x $venv/bin/python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]]
}

wanted="$root $(cksum <"$root/pyproject.toml")"
is_current || (
    flock 9 2>/dev/null || true  # another run may be setting it up
    is_current || set_up
) 9<"$root/pyproject.toml"
export PATH=$venv/bin:$PATH
