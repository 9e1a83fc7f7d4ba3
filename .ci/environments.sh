# Sourced by the scripts beside it. It makes the environments that stand in for other machines, from
# Debian's packages, PyPI and conda-forge, and keeps them in the user's cache folder.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
environments=${XDG_CACHE_HOME:-$HOME/.cache}/gputest-ci
mkdir -p "$environments"

# need_packages NAME...: installs those of Debian's packages that are missing.
need_packages() {
    local name missing=() sudo
    for name; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
            missing+=("$name")
    done
    ((${#missing[@]})) || return 0
    sudo=$( ((EUID == 0)) || echo sudo)
    $sudo apt-get update -qq
    $sudo apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# requirements EXTRA...: lists what gputest depends on, with those extras.
requirements() {
    python3 - "$checkout/pyproject.toml" "$@" <<'END'
import pathlib, sys, tomllib
project = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())["project"]
extras = (name for extra in sys.argv[2:] for name in project["optional-dependencies"][extra])
print(*project["dependencies"], *extras, sep="\n")
END
}

# copy_checkout FOLDER: keeps the files' times and the folder's build, so a rebuild is quick.
copy_checkout() {
    mkdir -p "$1"
    find "$1" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
    git -C "$checkout" ls-files -z --cached --others --exclude-standard |
        (cd "$checkout" && xargs -0 cp -p --parents -t "$1")
}

# once NAME COMMAND...: runs the command, with the environment's folder as its last argument, unless
# the same command has already made it.
once() {
    local folder=$environments/$1 recipe
    shift
    recipe=$(echo "$@" && declare -f "$1")
    [[ ! -f $folder/.recipe || $(<"$folder/.recipe") != "$recipe" ]] || return 0
    rm -rf "$folder"
    "$@" "$folder"
    echo "$recipe" >"$folder/.recipe"
}

make_tools() {
    python3 -m venv "$1"
    "$1/bin/pip" install -q auditwheel build patchelf 'py-rattler==0.30.*'
}

# make_conda SPEC... FOLDER: installs conda-forge's packages, as built for glibc 2.28 or older.
make_conda() {
    once tools make_tools
    CONDA_OVERRIDE_GLIBC=2.28 "$environments/tools/bin/python" - "$@" <<'END'
import asyncio, os, sys, rattler

async def install(*specs, folder):
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)

asyncio.run(install(*sys.argv[1:-1], folder=sys.argv[-1]))
os._exit(0)  # rattler's threads can crash the interpreter as it shuts down
END
}

# A root folder with the versions that RHEL 8 has: glibc 2.28, gcc 8.5 and its libraries. Its
# binutils are 2.31, the nearest to RHEL's 2.30. Its Python is 3.14.
make_rhel8() {
    local root=$1/root gcc=$1/gcc target=x86_64-conda-linux-gnu program
    make_conda sysroot_linux-64=2.28 {gcc,gxx}_impl_linux-64=8 lib{gcc-ng,stdcxx-ng,gomp}=8 "$gcc"
    make_conda binutils_impl_linux-64=2.31.1 "$1/binutils"
    make_conda 'python 3.14.* *_cp314' bash coreutils findutils grep sed make cmake "$1/programs"
    cp -a "$gcc/$target/sysroot" "$root"
    cp -L "$gcc"/lib/lib{gcc_s.so.1,stdc++.so.6,gomp.so.1} "$root/lib64"
    ln -s usr/bin "$root/bin"
    ln -sf "$1"/programs/bin/* "$root/usr/bin"
    ln -sf bash "$root/usr/bin/sh"
    for program in gcc g++ cc c++ cpp; do
        ln -sf "$gcc/bin/$target-$program" "$root/usr/bin/$program"
    done
    for program in addr2line ar as c++filt ld nm objcopy ranlib readelf strip; do
        ln -sf "$1/binutils/bin/$target-$program" "$root/usr/bin/$program"
    done
    # gcc came with newer binutils. The old ones replace them, and cannot read these sections.
    find "$gcc/lib/gcc" "$gcc/$target/lib" -type f -name '*.[ao]' -exec "$gcc/bin/$target-objcopy" \
        --strip-debug --remove-section .note.gnu.property {} \;
    find "$gcc" \( -name as -o -name ld \) ! -type d -execdir \
        sh -c 'ln -sf "$0${1#./}" "$1"' "$1/binutils/bin/$target-" {} \;
}

# in_rhel8 COMMAND...: runs it in that root folder. Of this machine it sees only /etc, the
# environments and the working folder, so it finds no CUDA toolkit.
in_rhel8() {
    need_packages bubblewrap
    once rhel8 make_rhel8
    bwrap --bind "$environments/rhel8/root" / --ro-bind /etc /etc --proc /proc --dev /dev \
        --ro-bind /sys /sys --tmpfs /tmp --bind "$environments" "$environments" --bind "$PWD" "$PWD" \
        --setenv PATH /usr/bin --setenv HOME "$environments/rhel8" --die-with-parent \
        --unsetenv CUDA_HOME --unsetenv CUDA_PATH --unsetenv LD_LIBRARY_PATH \
        --unsetenv PIP_FIND_LINKS "$@"
}
