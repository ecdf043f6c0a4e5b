# Autism against controls in ABIDE I, from resting-state connectomes and FreeSurfer measures.
output: ../runs/abide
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
analyses:
  autism:
    target: DX_GROUP
    positive: 1
    site: SITE_ID
    cv: {column: fold}
    mine:
      - {method: edgewise, views: fmri, confounds: [AGE_AT_SCAN, SEX, func_mean_fd]}
    models:
      - {method: auto, name: fmri, views: fmri}
      - {method: auto, name: fmri-freesurfer}
