# Sourced by the other scripts: makes .venv if it is missing or outdated, and puts it on PATH.
# Set `extras` first to install optional dependencies too.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
stamp=$venv/installed${extras:-}

find_python() {
    for candidate in python3.11 python3 python3.12 python3.13 python3.14; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "loaderbench needs Python 3.11 or newer, and found none on PATH." >&2
    return 1
}

is_current() {
    [[ -x $venv/bin/python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]]
}

set_up() {
    echo "Setting up $venv" >&2
    python=$(find_python)
    # A set-up that was interrupted may have left half a package.
    [[ -e $venv/whole && -x $venv/bin/python ]] || "$python" -m venv --clear "$venv"
    rm -f "$venv/whole"
    cache=${LOADERBENCH_CACHE:-${XDG_CACHE_HOME:-${HOME:-}/.cache}/loaderbench}/uv
    mkdir -p "$cache" 2>/dev/null && [[ -w $cache ]] || cache=$root/.cache/loaderbench/uv
    "$venv/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check \
        "$(grep -o 'uv==[0-9.]*' "$root/pyproject.toml")"
    UV_CACHE_DIR=$cache "$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" \
        --editable "$root${extras:+[$extras]}"
    # Under PYTHONDONTWRITEBYTECODE, each job would otherwise compile the package anew.
    "$venv/bin/python" -m compileall -q "$root/src"
    touch "$venv/whole"
    echo "$wanted" >"$stamp"
}

wanted="$root $(cksum <"$root/pyproject.toml")"
is_current || (
    flock 9 2>/dev/null || true  # another run may be setting it up
    is_current || set_up
) 9<"$root/pyproject.toml"
export PATH=$venv/bin:$PATH
