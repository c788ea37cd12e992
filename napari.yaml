name: napari-hueseg
display_name: hueseg
icon: napari_hueseg.gui.icons:segment.svg
categories: [Segmentation, Measurement, IO]
contributions:
  commands:
    - id: napari-hueseg.segment
      title: Segment by colour
      icon: napari_hueseg.gui.icons:segment.svg
      python_name: napari_hueseg.gui.segment.widget:SegmentWidget
    - id: napari-hueseg.compare
      title: Compare segmentations
      icon: napari_hueseg.gui.icons:compare.svg
      python_name: napari_hueseg.gui.compare.widget:CompareWidget
    - id: napari-hueseg.bone
      title: Measure bone
      icon: napari_hueseg.gui.icons:bone.svg
      python_name: napari_hueseg.gui.bone.widget:BoneWidget
    - id: napari-hueseg.study
      title: Measure a study of slides
      icon: napari_hueseg.gui.icons:study.svg
      python_name: napari_hueseg.gui.study.widget:StudyWidget
    - id: napari-hueseg.read
      title: Open a slide, its labels, its ROIs or a study
      python_name: napari_hueseg.gui.dropping:get_reader
    - id: napari-hueseg.write_labels
      title: Save labels
      python_name: napari_hueseg.gui.writer:write_labels
    - id: napari-hueseg.write_image
      title: Save an image as a pyramid
      python_name: napari_hueseg.gui.writer:write_image
    - id: napari-hueseg.write_rois
      title: Save ROIs
      python_name: napari_hueseg.gui.writer:write_rois
    - id: napari-hueseg.sample_ihc
      title: Load the ihc sample
      python_name: napari_hueseg.gui.sample_data:ihc
    - id: napari-hueseg.sample_photo
      title: Load the photo sample
      python_name: napari_hueseg.gui.sample_data:photo
    - id: napari-hueseg.sample_goldner
      title: Load the goldner sample
      python_name: napari_hueseg.gui.sample_data:goldner
    - id: napari-hueseg.sample_masson
      title: Load the masson sample
      python_name: napari_hueseg.gui.sample_data:masson
    - id: napari-hueseg.sample_von_kossa
      title: Load the von_kossa sample
      python_name: napari_hueseg.gui.sample_data:von_kossa
    - id: napari-hueseg.sample_he
      title: Load the he sample
      python_name: napari_hueseg.gui.sample_data:he
    - id: napari-hueseg.sample_hue_only
      title: Load the hue_only sample
      python_name: napari_hueseg.gui.sample_data:hue_only
    - id: napari-hueseg.sample_intensity_only
      title: Load the intensity_only sample
      python_name: napari_hueseg.gui.sample_data:intensity_only
  widgets:
    - {command: napari-hueseg.segment, display_name: Segment}
    - {command: napari-hueseg.compare, display_name: Compare}
    - {command: napari-hueseg.bone, display_name: Bone}
    - {command: napari-hueseg.study, display_name: Study}
  menus:
    napari/layers/segment:
      - command: napari-hueseg.segment
      - command: napari-hueseg.compare
      - command: napari-hueseg.bone
    napari/layers/measure:
      - command: napari-hueseg.bone
      - command: napari-hueseg.study
  readers:
    - command: napari-hueseg.read
      accepts_directories: true
      # Ordinary pictures are left to napari, which would otherwise ask which reader to use.
      filename_patterns: [
        "*.labels.png", "*.jp2", "*.tif", "*.tiff", "*.btf",
        "*.tf2", "*.tf8", "*.svs", "*.qptiff", "*.ndpi", "*.mrxs", "*.scn", "*.bif", "*.vms",
        "*.vmu", "*.svslide", "*.dcm", "*.czi", "*.nd2", "*.lif", "*.vsi", "*.zarr", "*.geojson",
        "*.geojson.gz", "*.roi", "*.annotations", "*.ndpa", study.json,
      ]
  writers:
    - command: napari-hueseg.write_labels
      display_name: labels
      layer_types: [labels]
      filename_extensions: [.ome.tif, .ome.tiff, .ome.zarr, .zarr, .geojson]
    - command: napari-hueseg.write_image
      display_name: pyramid
      layer_types: [image]
      filename_extensions: [.ome.tif, .ome.tiff]
    - command: napari-hueseg.write_rois
      display_name: ROIs for QuPath
      layer_types: [shapes+]
      filename_extensions: [.geojson]
  sample_data:
    - {command: napari-hueseg.sample_ihc, key: ihc, display_name: Stained section (DAB)}
    - {command: napari-hueseg.sample_photo, key: photo, display_name: Photograph}
    - {command: napari-hueseg.sample_goldner, key: goldner, display_name: "Synthetic bone, Goldner"}
    - {command: napari-hueseg.sample_masson, key: masson, display_name: "Synthetic bone, Masson"}
    - {command: napari-hueseg.sample_von_kossa, key: von_kossa, display_name: "Synthetic bone, von Kossa"}
    - {command: napari-hueseg.sample_he, key: he, display_name: "Synthetic bone, H and E"}
    - {command: napari-hueseg.sample_hue_only, key: hue_only, display_name: Synthetic bone that only hue separates}
    - {command: napari-hueseg.sample_intensity_only, key: intensity_only, display_name: Synthetic bone that only intensity separates}
