cameras: {lwir: {kind: thermal}}
cues: []
recognition: {detector_model: detector.onnx}
