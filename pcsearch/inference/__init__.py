"""Using trained networks: the predictor, saved models, heat maps and ONNX."""
