image_width: 640
image_height: 512
camera_name: lwir
camera_matrix:
  rows: 3
  cols: 3
  data: [772.5483399593904, 0.0, 319.5, 0.0, 772.5483399593904, 255.5, 0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.0, 0.0, 0.0, 0.0, 0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [772.5483399593904, 0.0, 319.5, 0.0, 0.0, 772.5483399593904, 255.5, 0.0, 0.0,
    0.0, 1.0, 0.0]
