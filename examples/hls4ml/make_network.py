"""Writes an hls4ml project for a small network into `project/`, with 100 events and what hls4ml predicts for them.

The weights are random, so that this needs no Keras or PyTorch. Your own model would come from one of hls4ml's
converters, such as `convert_from_keras_model`.
"""

import hls4ml
import numpy as np

random = np.random.default_rng(1)


def dense(name: str, inputs: int, outputs: int) -> dict[str, object]:
    weights = {
        "weight_data": random.normal(scale=0.4, size=(inputs, outputs)),
        "bias_data": random.normal(size=outputs),
    }
    return {"class_name": "Dense", "name": name, "n_in": inputs, "n_out": outputs, "use_bias": True, **weights}


layers = [
    {"class_name": "InputLayer", "name": "x", "input_shape": [16]},
    dense("hidden", 16, 8),
    {"class_name": "Activation", "name": "rectified", "activation": "relu"},
    dense("scores", 8, 5),
]
config = hls4ml.converters.create_config(output_dir="project", backend="Vitis", io_type="io_parallel")
config["HLSConfig"] = {"Model": {"Precision": "ap_fixed<16,6>", "ReuseFactor": 1}}
model = hls4ml.model.ModelGraph.from_layer_list(config, layers)

model.compile()  # writes the project
x = random.normal(size=(100, 16)).astype(np.float32)
np.save("x.npy", x)
np.save("y.npy", model.predict(x))
