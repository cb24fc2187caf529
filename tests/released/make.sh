#!/usr/bin/env bash
# Makes the files in this folder, each with the commit that released its format.
# They must never be made again with newer code. For a new format, add a section.
# Usage: tests/released/make.sh SCRATCH_FOLDER (resume state records that folder's path)
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$here/../..
python=$root/.venv/bin/python
mkdir -p "$1" && cd "$1" && cp -r "$here/inputs/." .

checkout() {
  mkdir "$1" && git -C "$root" archive "$1" mcn_uima scripts | tar -x -C "$1"
  export PYTHONPATH=$PWD/$1:$PWD/$1/scripts
}
mcn() { "$python" -m mcn_uima "$@"; }
# Copies a model here, with its answers at the default threshold.
keep() {
  cp -r "$1" "$here/"
  mcn link --model "$1" --json <texts.txt >"$here/$1.jsonl"
}
build=(build terms.tsv --encoder encoder --pooling mean)

checkout 3e81167
"$python" -c 'import pathlib, tiny_encoder
tiny_encoder.TINY.update(hidden_size=16, intermediate_size=16, max_position_embeddings=32)
tiny_encoder.save_tiny_encoder(pathlib.Path("encoder"))'
mcn "${build[@]}" -o model-3-built && keep model-3-built
mcn train gold.csv --model model-3-built -o model-3-fitted --fit-only && keep model-3-fitted
# A model this small gets a quantized index only if the limit is lowered.
"$python" -c 'import mcn_uima.cli, mcn_uima.model.sketch as sketch
sketch.FEWEST_ROWS = 1
mcn_uima.cli.main()' train gold.csv --model model-3-built -o model-3-trained --epochs 2
keep model-3-trained
for format in parquet csv jsonl; do
  mcn annotate notes -o state-1 --model model-3-built --table "table.$format" --with-text \
    --summary summary.json
done
rm -f state-1/.mcn-uima/.{lock,claim}-*
cp -r state-1 table.* summary.json "$here/"

checkout 304cc53
mcn "${build[@]}" -o start && mcn train gold.csv --model start -o model-2 --fit-only && keep model-2

checkout 436476d
mcn "${build[@]}" -o model-1 && keep model-1
