from napari_hueseg.methods.refinement import NOISE_FLOOR as NOISE_FLOOR
