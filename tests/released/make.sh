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
# A model this small gets an index only if the limit in this module is lowered.
with_index() {
  "$python" -c "import mcn_uima.cli, mcn_uima.model.$1 as index
index.FEWEST_ROWS = 1
mcn_uima.cli.main()" "${@:2}"
}
build=(build terms.tsv --encoder encoder --pooling mean)

checkout 3e81167
"$python" -c 'import pathlib, tiny_encoder
tiny_encoder.TINY.update(hidden_size=16, intermediate_size=16, max_position_embeddings=32)
tiny_encoder.save_tiny_encoder(pathlib.Path("encoder"))'
mcn "${build[@]}" -o model-3-built && keep model-3-built
mcn train gold.csv --model model-3-built -o model-3-fitted --fit-only && keep model-3-fitted
with_index sketch train gold.csv --model model-3-built -o model-3-trained --epochs 2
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

checkout 199809a
mcn "${build[@]}" -o model-4-built && keep model-4-built
mcn train gold.csv --model model-4-built -o model-4-trained --epochs 2 && keep model-4-trained

checkout 47da2c0
mcn "${build[@]}" -o model-5-built && keep model-5-built
mcn adapt texts --model model-5-built -o adapted-5
mcn train gold.csv contexts.csv --model adapted-5 -o model-5-fitted --fit-only && keep model-5-fitted

# The last commit to write format 5, whose search index has its rows in FAISS's own file.
checkout 03f2ff9
{ echo id,name && seq -f '%.0f' 100 199 | sed 's/.*/SITE:&,filler &/'; } >filler.csv
with_index search_index "${build[@]}" filler.csv -o model-5-indexed && keep model-5-indexed

checkout 3e227d1
mcn "${build[@]}" -o model-6-built && keep model-6-built
with_index search_index "${build[@]}" filler.csv -o model-6-indexed && keep model-6-indexed
mcn train gold.csv --model model-6-built -o model-6-trained --epochs 2 && keep model-6-trained
mcn adapt texts --model model-6-built -o adapted-6
mcn train gold.csv contexts.csv --model adapted-6 -o model-6-fitted --fit-only && keep model-6-fitted
for format in parquet csv jsonl; do
  mcn annotate notes -o run-6/state --model model-6-built --table "run-6/table.$format" \
    --with-text --summary run-6/summary.json
done
rm -f run-6/state/.mcn-uima/.{lock,claim}-* run-6/.mcn-uima-*.lock
mcn report run-6/table.csv --documents run-6/state --model model-6-built -o review.html
"$python" "$here/review.py"
cp overrides.csv browser-storage.json run-6/
cp -r run-6 "$here/"

checkout 1a10a46
mcn "${build[@]}" -o model-7-built && keep model-7-built
mcn adapt texts --model model-7-built -o adapted-7
mcn train gold.csv contexts.csv --model adapted-7 -o model-7-fitted --fit-only && keep model-7-fitted
