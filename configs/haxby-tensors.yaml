# Which of eight kinds of object one person is viewing (Haxby et al. 2001), from one map per block.
# `make reproduce ONLY=tensor_decoding` writes the maps. Each run counts as a person, so that no
# run is ever on both sides of a fold.
output: ../runs/haxby-tensors
views:
  brain:
    images: ../runs/haxby-blocks/25mm/{id}_{object}.nii.gz
    mask: ../data/images/haxby/masks/25mm/brain.nii.gz
  slice:
    images: ../runs/haxby-blocks/1slice/{id}_{object}.nii.gz
    mask: ../data/images/haxby/mask.nii.gz
analyses:
  objects:
    target: object
    cv: {folds: 6}
    permutations: 0
    halves: 0
    models:
      - {method: svm, name: svm-slice, views: slice}
      - {method: stm, name: stm-slice, views: slice}
      - {method: dusk, name: dusk-slice, views: slice}
      - {method: svm, name: svm-brain, views: brain}
      - {method: stm, name: stm-brain, views: brain}
      - {method: dusk, name: dusk-brain, views: brain}
