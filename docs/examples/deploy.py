"""Acts on one observation with ONNX Runtime: `deploy.py POLICY.onnx NUMBER…`

The observation's numbers are followed by those of the previous action, if the policy takes that.
"""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
obs, previous = np.hsplit(np.array([sys.argv[2:]], np.float32), [len(about["obs_names"])])

[[action]] = session.run(["action"], {"obs": obs} | ({"previous": previous} if previous.size else {}))
for name, value, low, high in zip(
    about["obs_names"], obs[0], about["obs_low"], about["obs_high"], strict=True
):
    if not low <= value <= high:
        print(f"{name} lies outside what the log covered", file=sys.stderr)
print(json.dumps(np.ravel(action).tolist()))
