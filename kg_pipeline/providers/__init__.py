"""The models: names and embeddings. The only home of ONNX, model2vec and the model hub."""
