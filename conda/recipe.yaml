# rattler-build build --recipe conda/recipe.yaml
context:
  version: "0.2.0"

package:
  name: gridrun
  version: ${{ version }}

source:
  - path: ..
  # Headers only.
  - url: https://github.com/troydhanson/uthash/archive/refs/tags/v2.3.0.tar.gz
    sha256: e10382ab75518bad8319eb922ad04f907cb20cccb451a3aa980c9d005e661acc
    target_directory: uthash

build:
  number: 0
  script:
    - autoreconf --install
    # An agent that maps accounts needs the system's own PAM.
    - ./configure --prefix="$PREFIX" --without-pam CPPFLAGS="$CPPFLAGS -I$PWD/uthash/src"
      --with-carrier="$PREFIX/lib/libmpi.so.12"
    - make -j"$CPU_COUNT"
    - make install
  dynamic_linking:
    # The carrier is a sealed copy, which needs the core by a name that no file has.
    missing_dso_allowlist: [gridrun.so]
    binary_relocation: [bin/*, sbin/*, lib/*, libexec/gridrun/gridrun-*]

requirements:
  build:
    - autoconf
    - automake
    - gcc_${{ build_platform }} >=16
    - make
    - pkg-config
    - sysroot_${{ build_platform }} 2.34.*
  host:
    - jansson
    - libcurl
    - libevent
    - libnghttp2
    - libpmix-devel
    - libxml2-devel
    - mpich >=5
    - openssl
    - ucx
    - zlib
    - zstd
  # gridrun links none of these, and serves whichever MPI the user has.
  ignore_run_exports:
    by_name: [libpmix, mpich, ucx]

tests:
  - script:
      - mpicc -cc="$CC" -o pi examples/pi.c -lm
      - UCX_NET_DEVICES=lo gridrun --local=2 -n 4 ./pi | grep '^pi is about 3.14159'
    files:
      source: [examples/pi.c]
    requirements:
      run:
        - gcc_${{ build_platform }}
        - mpich

about:
  summary: Run one MPI job across several clusters
