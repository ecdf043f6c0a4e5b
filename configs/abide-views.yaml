# Early, intermediate and late integration of fMRI, FreeSurfer and demographics in ABIDE I.
output: ../runs/abide-views
participants:
  file:
    - ../data/cohorts/abide/Phenotypic_V1_0b_preprocessed1.csv
    - ../data/cohorts/abide/folds.tsv
  id: FILE_ID
  missing: [-9999]
views:
  fmri:
    timeseries: ../data/cohorts/abide/series/{id}.npy
    atlas:
      image: ../data/atlases/aal/ROI_MNI_V4.nii.gz
      labels: ../data/atlases/aal/ROI_MNI_V4.txt
  freesurfer:
    table:
      - ../data/cohorts/abide/freesurfer/aseg_table.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_thickness.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_thickness.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_area.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_area.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_volume.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_volume.tsv
    missing: [0]   # FreeSurfer writes 0 for a structure that it could not measure
    groups: freesurfer
  demographics:
    columns: [AGE_AT_SCAN, SEX]
analyses:
  autism:
    target: DX_GROUP
    positive: 1
    site: SITE_ID
    cv: {column: fold}
    permutations: 0
    halves: 0
    models:
      - {method: ridge, name: early}
      - {method: mkl, name: intermediate}
      - {method: mkl, name: uniform, rule: uniform}
      - {method: late-fusion, name: late, models: ridge}
      - {method: ridge, name: fmri, views: fmri}
      - {method: ridge, name: freesurfer, views: freesurfer}
      - {method: ridge, name: demographics, views: demographics}
