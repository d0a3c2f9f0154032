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

wanted="$root $(cksum <"$root/pyproject.toml")"
if [[ ! -x $venv/bin/python || $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
    echo "Setting up $venv" >&2
    python=$(find_python)
    [[ -x $venv/bin/pip && -x $venv/bin/python ]] || "$python" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        "$(grep -o 'uv==[0-9.]*' "$root/pyproject.toml")"
    UV_CACHE_DIR=${LOADERBENCH_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/loaderbench}/uv \
        "$venv/bin/uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" \
        --editable "$root${extras:+[$extras]}"
    # Under PYTHONDONTWRITEBYTECODE, each job would otherwise compile the package anew.
    "$venv/bin/python" -m compileall -q "$root/src"
    echo "$wanted" >"$stamp"
fi
export PATH=$venv/bin:$PATH
