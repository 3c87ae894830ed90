platform: static
methods: paper
cameras:
  pole:
    kind: thermal
    mount: {xyz_m: [0, 0, 6], rpy_deg: [0, 10, 0]}
    driver: {device: /dev/video2, size: [640, 514]}
foreground: {method: refined, threshold_sigmas: 4, hold_s: 60}
recognition:
  method: sliding
  window_model: svm-paper-hog.npz
  type_model: svm-type.npz
  sliding: {min_height_px: 24, octaves: 2, scales_per_octave: 3, step_share: 0.25, aspects: [1, 1.5], min_score: 0.6, max_overlap: 0.4}
tracker: {method: paper, state: space, latitude_deg: 55.9, longitude_deg: -3.3, altitude_m: 80, heading_deg: 90}
