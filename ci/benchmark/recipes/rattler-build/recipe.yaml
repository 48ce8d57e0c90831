# rdma-core for rattler-build, with the host's compilers and Ninja. `variants.yaml` gives the values.
package:
  name: rdma-core
  version: ${{ source_version }}

source:
  url: ${{ source_url }}
  sha256: ${{ source_sha256 }}
  patches: [all.patch]

build:
  script:
    - cmake -S . -B build -G Ninja -C "$RECIPE_DIR/defines.cmake"
    - ninja -C build -j"$CPU_COUNT" $(cat "$RECIPE_DIR/targets.txt")
    - mkdir -p "$PREFIX/lib" "$PREFIX/include"
    # The links of providers that were not built dangle.
    - find build/lib -maxdepth 1 -name '*.so*' -xtype f -exec cp -P -t "$PREFIX/lib" {} +
    - cd build/include && cp -L --parents -t "$PREFIX/include" $(cat "$RECIPE_DIR/headers.txt")
