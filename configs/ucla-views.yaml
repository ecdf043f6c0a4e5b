# Autism in the UCLA cohort, for everyone who has fibre counts, resting-state correlations or both.
# `make reproduce ONLY=multiview` first writes the table of each person's scans.
output: ../runs/ucla-views
participants:
  file: ../runs/ucla-views-inputs/labels.tsv
  id: id
views:
  dti:
    matrices: ../data/cohorts/ucla-autism/DTI/{id}.npy
    named_by: DTI
    region_names: ../data/cohorts/ucla-autism/regions/DTI_region_names_full_file.txt
    region_positions: ../data/cohorts/ucla-autism/regions/DTI_region_xyz_centers_file.txt
  fmri:
    matrices: ../data/cohorts/ucla-autism/rsfMRI/{id}.npy
    named_by: rsfMRI
    region_names: ../data/cohorts/ucla-autism/regions/rsfMRI_region_names_full_file.txt
    region_positions: ../data/cohorts/ucla-autism/regions/rsfMRI_region_xyz_centers_file.txt
analyses:
  autism:
    target: group
    positive: ASD
    require: any
    cv: {folds: 5}
    permutations: 0
    halves: 0
    models:
      - {method: imsf, name: early}
      - {method: isfs, name: intermediate}
      - {method: late-fusion, name: late, models: ridge}
