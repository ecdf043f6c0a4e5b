# Eight kinds of object from one person's voxels. scripts/experiments/haxby.py writes the table:
# a row per block, with the run as its ID, so that a run is tested and resampled as a whole.
output: ../runs/haxby
participants: {file: ../runs/haxby-inputs/blocks.tsv, id: run, by: object}
views:
  voxels: {columns: "voxel_*"}
analyses:
  objects:
    target: object
    cv: {leave_out: subject}
    permutations: 0
    bootstraps: 100
    halves: 0
    models:
      - {method: mfl, code: one-vs-rest}
      - {method: sparse-logistic, code: one-vs-rest}
      - sparse-multinomial
      - logistic
